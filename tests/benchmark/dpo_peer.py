"""Does the work of dpo.py with TRL's DPOTrainer, and writes what Tactus would.

Usage: dpo_peer.py SETTINGS_JSON
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers as hf
import trl


class TimedTrainer(trl.DPOTrainer):
    def _precompute_ref_logps(self, *arguments: Any, **settings: Any) -> Any:
        start = time.perf_counter()
        scored = super()._precompute_ref_logps(*arguments, **settings)
        print(f"Scored them in {time.perf_counter() - start:.2f} s")
        return scored


class MetricsFile(hf.TrainerCallback):
    def __init__(self, run: str) -> None:
        self.path = Path(run, "metrics.jsonl")

    def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
        if "loss" in logs:
            line = {"kind": "train", "loss": logs["loss"], "token": logs["num_tokens"]}
        elif "eval_loss" in logs:
            line = {"kind": "eval", "loss": logs["eval_loss"]}
            line["reward_accuracy"] = logs["eval_rewards/accuracies"]
            line["reward_margin"] = logs["eval_rewards/margins"]
        else:
            return
        with self.path.open("a") as file:
            print(json.dumps(line | {"seconds": time.perf_counter()}), file=file)


def read_pairs(path: str) -> Any:
    return datasets.Dataset.from_list(list(map(json.loads, Path(path).read_text().splitlines())))


def train(task: dict[str, Any]) -> None:
    """A new adapter is the same as none, so TRL gets the base's reference and no copy of it."""
    model = hf.AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32)
    lora = None
    if task["adapter"]:
        lora = peft.LoraConfig.from_pretrained(task["adapter"])
        lora.inference_mode = False
    pairs = task["microbatch_size"]
    config = trl.DPOConfig(
        task["out"],
        num_train_epochs=1,
        per_device_train_batch_size=pairs,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=task["batch_size"] // pairs,
        train_sampling_strategy="sequential",
        max_length=task["max_length"],
        precompute_ref_log_probs=task["precomputes"],
        learning_rate=task["lr"],
        lr_scheduler_type="constant",
        optim="adamw_torch_fused",
        gradient_checkpointing=False,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
        disable_tqdm=True,
    )
    if task["is_compiled"]:
        for layer in model.model.layers:
            layer.compile(dynamic=True)
    trainer = TimedTrainer(
        model,
        args=config,
        train_dataset=read_pairs(task["train"]),
        eval_dataset=read_pairs(task["held_out"]) if task["held_out"] else None,
        # AutoTokenizer leaves out the splitting of digits in SmolLM2's tokenizer.json.
        processing_class=hf.PreTrainedTokenizerFast.from_pretrained(task["model"]),
        peft_config=lora,
        callbacks=[MetricsFile(task["out"])],
    )
    if lora:
        peft.set_peft_model_state_dict(trainer.model, peft.load_peft_weights(task["adapter"]))
    trainer.train()
    if task["held_out"]:
        trainer.evaluate()


if __name__ == "__main__":
    train(json.loads(sys.argv[1]))
