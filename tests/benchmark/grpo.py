"""Times GRPO beside TRL's GRPOTrainer, and prints a Markdown table. It downloads a model.

Both sample equally many answers to the same prompts, nearly all of which run to the limit, and the
rate counts the answers' tokens after a first step. The reward is a checksum of the answer, so no
group has equal rewards and Tactus can leave none out of its backward pass.

Usage: ./run peer tests/benchmark/grpo.py DATA [--full] [--steps N] [--peers NAME…]
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from processes import KEEP_MEMORY, ONEDNN, prepare_peers, run
from tables import print_heads, print_row
from workload import HERE, TACTUS, read_metrics

# Each has its environment, and its way to generate.
PEERS = {
    "mkl": (KEEP_MEMORY, "padded"),
    "onednn": (KEEP_MEMORY | ONEDNN, "padded"),
    "continuous": (KEEP_MEMORY | ONEDNN, "continuous"),
}
CHECKSUM = """import json, sys, zlib
for line in sys.stdin: print(zlib.crc32(json.loads(line)["completion"].encode()) / 2**32)"""
LENGTH = "completions/mean_length"


def write_prompts(text: Path, file: Path, count: int) -> None:
    """Each asks for more after the first 20 words of a paragraph."""
    paragraphs = [
        words for line in text.read_text().splitlines() if len(words := line.split()) > 50
    ]
    with file.open("w") as lines:
        for words in paragraphs[:count]:
            content = "Write a long article that begins: " + " ".join(words[:20])
            print(json.dumps({"prompt": [{"role": "user", "content": content}]}), file=lines)


def tactus_command(task: dict[str, Any]) -> list[Any]:
    settings = {
        "run.dir": task["out"],
        "run.precision": "fp32",
        "model.from": task["model"],
        "model.generations": task["generations"],
        "model.max_new_tokens": task["max_new_tokens"],
        "data.train.files": task["prompts"],
        "data.train.held_out": 0,
        "data.eval.enabled": "false",
        "rewards.exact_match.enabled": "false",
        "rewards.command.command": json.dumps([sys.executable, "-S", "-c", CHECKSUM]),
        "train.max_duration": f"{task['steps']}ba",
        "train.batch_size": task["batch_size"],
        "train.shuffle": "false",
        "train.eval_first": "false",
        "optimizer.lr": task["lr"],
        "algorithms.lora.enabled": json.dumps(bool(task["lora"])),
    }
    return [TACTUS, "train", "llama/grpo", *(f"--set={k}={v}" for k, v in settings.items())]


def measure(task: dict[str, Any], peer: str | None) -> tuple[float, float, float]:
    """Answer tokens a second, their mean number in an answer, and the peak memory in MiB."""
    with tempfile.TemporaryDirectory() as out:
        task = task | {"out": out}
        if peer:
            environment, task["generation"] = PEERS[peer]
            _, memory = run([sys.executable, HERE / "grpo_peer.py", json.dumps(task)], environment)
        else:
            _, memory = run(tactus_command(task))
        first, *timed = [step for step in read_metrics(out) if LENGTH in step]
    if any(step["frac_reward_zero_std"] > 0 for step in timed):
        sys.exit("a group had equal rewards, so the work is not equal")
    tokens = sum(step[LENGTH] for step in timed) * task["batch_size"] * task["generations"]
    length = statistics.mean(step[LENGTH] for step in timed)
    return tokens / (timed[-1]["seconds"] - first["seconds"]), length, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--full", action="store_true", help="train all weights, and not LoRA")
    parser.add_argument("--steps", type=int, default=2, help="those that are timed")
    parser.add_argument("--batch-size", type=int, default=4, help="in prompts")
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--max-new-tokens", type=int, default=32)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["mkl", "onednn"])
    arguments = parser.parse_args()
    prepare_peers()

    with tempfile.TemporaryDirectory() as scratch:
        prompts, steps = Path(scratch, "prompts.jsonl"), arguments.steps + 1
        write_prompts(
            arguments.data / "wikitext-2/wiki.valid.raw", prompts, steps * arguments.batch_size
        )
        shared = ("model", "batch_size", "generations", "max_new_tokens")
        task = {key: getattr(arguments, key) for key in shared}
        task |= {"prompts": str(prompts), "steps": steps, "lr": 1e-6}
        task["lora"] = None if arguments.full else {"rank": 16, "alpha": 32}

        print_heads(["", "Answer tokens/s", "Tactus's ratio", "Mean answer", "Peak MiB"])
        ours = 0.0
        for peer in [None, *arguments.peers]:
            rate, length, memory = measure(task, peer)
            ours = ours or rate
            name = f"TRL, {peer}" if peer else "Tactus"
            print_row(
                [name, f"{rate:.1f}", f"{ours / rate:.2f}×", f"{length:.1f}", f"{memory:,.0f}"]
            )


if __name__ == "__main__":
    main()
