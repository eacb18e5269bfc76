"""Does the work of grpo.py with TRL, and writes each step's figures as Tactus would.

Usage: grpo_peer.py SETTINGS_JSON
"""

import json
import sys
import time
import zlib
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers as hf
import trl


def checksum(completions: list[Any], **_: Any) -> list[float]:
    return [zlib.crc32(each[0]["content"].encode()) / 2**32 for each in completions]


class StepLog(hf.TrainerCallback):
    def __init__(self, file: Path) -> None:
        self.file = file

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "reward" in logs:
            with self.file.open("a") as lines:
                print(json.dumps(logs | {"seconds": time.perf_counter()}), file=lines)


def main(task: dict[str, Any]) -> None:
    rows = [json.loads(line) for line in Path(task["prompts"]).read_text().splitlines()]
    answers = task["batch_size"] * task["generations"]
    lora = task["lora"] and peft.LoraConfig(
        r=task["lora"]["rank"], lora_alpha=task["lora"]["alpha"], target_modules="all-linear"
    )
    # Of TRL's defaults, bf16, gradient checkpointing and rounded-up lengths only slow a CPU down.
    settings = trl.GRPOConfig(
        output_dir=task["out"],
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        pad_to_multiple_of=None,
        use_transformers_continuous_batching=task["generation"] == "continuous",
        per_device_train_batch_size=task["generations"],
        gradient_accumulation_steps=answers // task["generations"],
        num_generations=task["generations"],
        max_completion_length=task["max_new_tokens"],
        max_steps=task["steps"],
        shuffle_dataset=False,
        learning_rate=task["lr"],
        lr_scheduler_type="constant",
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trl.GRPOTrainer(
        model=hf.AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32),
        reward_funcs=checksum,
        args=settings,
        train_dataset=datasets.Dataset.from_list(rows),
        peft_config=lora or None,
        callbacks=[StepLog(Path(task["out"], "metrics.jsonl"))],
    ).train()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
