"""Times DPO beside TRL's DPOTrainer on LLaMA-Factory's preference chats, as a Markdown table.

The time is that of one epoch's steps with their share of any reference that is computed ahead.
The tokens are those of both sides of each pair. It downloads a model.

Usage: ./run peer tests/benchmark/dpo.py DATA [--workloads NAME…] [--runs N]
"""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import peft
import torch
import transformers as hf
from decoders import LIBRARIES, SMOLLM2
from processes import Measurement, run
from turns import WARM_UP, main
from workload import HERE, TACTUS, read_metrics

ROLES = {"human": "user", "gpt": "assistant", "system": "system"}
Pair = dict[str, Any]
Peer = dict[str, str]


def read_pairs(data: Path, longest_prompt: int, max_length: int) -> list[Pair]:
    """In TRL's layout, without those that either program would leave out."""
    tokenizer = hf.PreTrainedTokenizerFast.from_pretrained(SMOLLM2)

    def messages(turns: list[Pair]) -> list[Pair]:
        return [{"role": ROLES[turn["from"]], "content": turn["value"]} for turn in turns]

    def ids(chat: list[Pair], **settings: bool) -> Any:
        return tokenizer.apply_chat_template(chat, **settings)["input_ids"][:max_length]

    pairs = []
    for row in json.loads((data / "chats/dpo_en_demo.json").read_text()):
        prompt, chosen, rejected = map(
            messages, (row["conversations"], [row["chosen"]], [row["rejected"]])
        )
        fits = len(ids(prompt, add_generation_prompt=True)) <= longest_prompt
        has_answers = row["chosen"]["value"].strip() and row["rejected"]["value"].strip()
        if fits and has_answers and ids(prompt + chosen) != ids(prompt + rejected):
            pairs.append({"prompt": prompt, "chosen": chosen, "rejected": rejected})
    return pairs


class Dpo:
    flops_per_token = baseline = None

    def __init__(
        self,
        data: Path,
        scratch: Path,
        has_adapter: bool,
        tries_compiling: bool = False,
        max_length: int = 192,
    ) -> None:
        self.scratch, self.tries_compiling = scratch, tries_compiling
        self.pairs = read_pairs(data, max_length * 3 // 4, max_length)
        self.task: dict[str, Any] = {"model": SMOLLM2, "batch_size": 2, "max_length": max_length}
        self.task |= {"lr": 1e-6, "adapter": None}
        if has_adapter:
            self.task |= {"lr": 5e-5, "adapter": self.new_adapter()}
        self.expected: list[Pair] = []

    def new_adapter(self) -> str:
        """Both programs start from it, and so take the same steps."""
        torch.manual_seed(0)
        base = hf.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
        lora = peft.LoraConfig(
            task_type="CAUSAL_LM", r=16, lora_alpha=32, target_modules="all-linear"
        )
        peft.get_peft_model(base, lora).save_pretrained(self.scratch / "adapter")
        return str(self.scratch / "adapter")

    def candidates(self, best: Callable[[], Peer]) -> Iterator[Peer]:
        """With one pair to a microbatch, only the shorter of its two sides is padded."""
        first = {"mode": "eager", "layout": "pair by pair", "reference": "precomputed"}
        yield from (first | {"library": library} for library in LIBRARIES)
        yield best() | {"layout": "padded"}
        yield best() | {"reference": "in each step"}
        if self.tries_compiling:
            yield best() | {"mode": "compiled"}

    def write(self, name: str, pairs: list[Pair]) -> str:
        (self.scratch / name).write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
        return str(self.scratch / name)

    def train(
        self, peer: Peer | None, pairs: list[Pair], held_out: list[Pair]
    ) -> tuple[list[Pair], str, float]:
        """One epoch's metrics, its output and its peak memory."""
        task = self.task | {"out": tempfile.mkdtemp(dir=self.scratch), "held_out": None}
        task["train"] = self.write("train.jsonl", pairs)
        if held_out:
            task["held_out"] = self.write("held_out.jsonl", held_out)
        if peer:
            task["microbatch_size"] = task["batch_size"] if peer["layout"] == "padded" else 1
            task["precomputes"] = peer["reference"] == "precomputed"
            task["is_compiled"] = peer["mode"] == "compiled"
            command = [sys.executable, HERE / "dpo_peer.py", json.dumps(task)]
            output, memory = run(command, LIBRARIES[peer["library"]])
        else:
            flags = [f"--set={each}" for each in assignments_for(task)]
            output, memory = run([TACTUS, "train", HERE / "dpo.toml", *flags])
        return read_metrics(task["out"]), output, memory

    def measure(self, peer: Peer | None, steps: int) -> Measurement:
        pairs = self.pairs[: (WARM_UP + steps) * self.task["batch_size"]]
        metrics, output, memory = self.train(peer, pairs, [])
        self.check_same_steps(metrics)
        first, last = metrics[WARM_UP - 1], metrics[-1]
        tokens = last["token"] - first["token"]
        ahead = sum(map(float, re.findall(r"Scored them in ([\d.]+) s", output)))
        seconds = last["seconds"] - first["seconds"] + ahead * tokens / last["token"]
        return Measurement(tokens / seconds, memory)

    def check_same_steps(self, metrics: list[Pair]) -> None:
        for own, other in zip(metrics, self.expected, strict=False):
            if own["token"] != other["token"] or abs(own["loss"] - other["loss"]) > 1e-3:
                sys.exit(f"two runs took different steps: {own} and {other}")
        self.expected = max(self.expected, metrics, key=len)


def assignments_for(task: dict[str, Any]) -> list[str]:
    settings = [f"run.dir={task['out']}", f"model.from={task['model']}"]
    settings += [f"data.train.files={task['train']}", f"data.train.max_length={task['max_length']}"]
    settings += [f"train.batch_size={task['batch_size']}", f"optimizer.lr={task['lr']}"]
    if task["adapter"]:
        settings += ["algorithms.lora={rank=16, alpha=32, tokens=[]}"]
        settings += [f"load.from={task['adapter']}", "load.weights_only=true"]
    if task["held_out"]:
        settings += [f"data.eval.files={task['held_out']}"]
    return settings


WORKLOADS = {
    "dpo-lora": (Dpo, True),
    "dpo-full": (Dpo, False),
    "dpo-lora-compiled": (Dpo, True, True),
}

if __name__ == "__main__":
    main(__doc__, WORKLOADS, default=["dpo-lora"])
