"""Compares the held-out loss of the fast recipes with the optimizer's state in fp32 and in bf16.

It fails if the mean over the seeds differs by more than 1% for either recipe.

Usage: python3 tests/benchmark/state_precision.py [--text FILE] [--weights] [--seeds N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tables import print_heads, print_row
from workload import ROOT, TACTUS, read_metrics

RECIPES = ("bert/fast", "gpt/fast")
LIMIT = 0.01
BF16_STATE = "optimizer.state_precision=bf16"
# Each is a label, the settings of the baseline, and what differs from it.
STATE = ("State", [], [BF16_STATE])
WEIGHTS = ("State and weights", ["run.precision=bf16"], [BF16_STATE, "run.weight_precision=bf16"])


def held_out_loss(recipe: str, settings: list[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        own = [f"run.dir={out}", f"run.seed={seed}", "run.threads=1", "log.level=warning"]
        command = [TACTUS, "train", ROOT / f"recipes/{recipe}.toml"]
        command += [f"--set={each}" for each in own + settings]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        last = [line for line in read_metrics(out) if line["kind"] == "eval"][-1]
    return float(last["loss"])


def losses_of(recipe: str, settings: list[str], seeds: int) -> list[float]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(partial(held_out_loss, recipe, settings), range(1, seeds + 1)))


def cell_of(losses: list[float]) -> str:
    return f"{statistics.mean(losses):.4f} ({', '.join(f'{each:.3f}' for each in losses)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="in place of the recipes' own")
    parser.add_argument("--weights", action="store_true", help="also with the weights in bf16")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="for every run")
    given = parser.parse_args()
    common = given.set + ([f"data.train.files={given.text.resolve()}"] if given.text else [])

    print_heads(["Recipe", "In bf16", "Loss in fp32", "Loss in bf16", "Difference"])
    worst = 0.0
    for label, baseline, change in [STATE, WEIGHTS] if given.weights else [STATE]:
        for recipe in RECIPES:
            wide = losses_of(recipe, common + baseline, given.seeds)
            narrow = losses_of(recipe, common + baseline + change, given.seeds)
            difference = statistics.mean(narrow) / statistics.mean(wide) - 1
            print_row([f"`{recipe}`", label, cell_of(wide), cell_of(narrow), f"{difference:+.2%}"])
            worst = max(worst, abs(difference))
    if worst > LIMIT:
        sys.exit(f"bf16 differs from fp32 by {worst:.2%}")


if __name__ == "__main__":
    main()
