"""Compares recipes/bert/fast.toml with the plain recipe that it extends, and each method in it.

Usage: python3 tests/benchmark/time_to_loss.py [rates] [race] [methods]
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from tables import print_heads, print_row
from workload import ROOT, TACTUS, read_metrics

SEEDS = (1, 2, 3)
CHANGES = {
    "none": [],
    "no `seq_length_warmup`": ["algorithms.seq_length_warmup.enabled=false"],
    "no `mask_rate_schedule`": ["algorithms.mask_rate_schedule.enabled=false"],
    "AdamW at 2.5e-3": ["optimizer.type=adamw", "optimizer.lr=2.5e-3"],
    "`gated_linear_units`, 320 wide": [
        "algorithms.gated_linear_units.enabled=true",
        "model.intermediate_size=320",
    ],
    "`alibi`": ["algorithms.alibi.enabled=true"],
    "`batch_size_warmup`": ["algorithms.batch_size_warmup.enabled=true"],
    "`layer_freezing`": ["algorithms.layer_freezing.enabled=true"],
    "`label_smoothing`": ["algorithms.label_smoothing.enabled=true"],
    "`ema`": ["algorithms.ema.enabled=true"],
    "`swa`": ["algorithms.swa.enabled=true"],
    "no `gradient_clipping`": ["algorithms.gradient_clipping.enabled=false"],
}


def train(recipe, seed, *assignments):
    """The final held-out loss, and the seconds from launch to exit."""
    with tempfile.TemporaryDirectory() as out:
        settings = [f"run.dir={out}", f"run.seed={seed}", *assignments]
        command = [TACTUS, "train", ROOT / f"recipes/bert/{recipe}.toml"]
        launch = time.monotonic()
        subprocess.run(
            [*command, *(f"--set={each}" for each in settings)], check=True, capture_output=True
        )
        seconds = time.monotonic() - launch
        return [line for line in read_metrics(out) if line["kind"] == "eval"][-1]["loss"], seconds


def rates():
    print_heads(["Plain recipe's rate", "Held-out loss"])
    for rate in (2e-3, 3e-3, 4e-3, 6e-3):
        print_row([f"{rate:g}", f"{train('tiny', SEEDS[0], f'optimizer.lr={rate}')[0]:.3f}"])


def race():
    print_heads(["Seed", "Plain: loss", "seconds", "Fast: loss", "seconds", "Share of the time"])
    for seed in SEEDS:
        plain, fast = train("tiny", seed), train("fast", seed)
        cells = [cell for loss, took in (plain, fast) for cell in (f"{loss:.3f}", f"{took:.0f}")]
        print_row([str(seed), *cells, f"{fast[1] / plain[1]:.0%}"])


def methods():
    """One change at a time, two runs at once on a thread each."""

    def train_with(change):
        return train("fast", SEEDS[0], "run.threads=1", *CHANGES[change])

    print_heads(["Change to fast.toml", "Held-out loss", "Seconds"])
    with ThreadPoolExecutor(2) as pool:
        for change, (loss, seconds) in zip(CHANGES, pool.map(train_with, CHANGES), strict=True):
            print_row([change, f"{loss:.3f}", f"{seconds:.0f}"])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (rates, race, methods)}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()
