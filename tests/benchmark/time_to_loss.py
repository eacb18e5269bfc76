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
OTHER_RATES = (1e-3, 2e-3, 4e-3)
CHANGES = {
    "none": [],
    "no `seq_length_warmup`": ["algorithms.seq_length_warmup.enabled=false"],
    "no `mask_rate_schedule`": ["algorithms.mask_rate_schedule.enabled=false"],
    "AdamW at 2.5e-3": ["optimizer.type=adamw", "optimizer.lr=2.5e-3"],
    "initial weights of 0.02": ["model.initializer_range=0.02"],
    "dropout of 0.1": ["model.hidden_dropout_prob=0.1", "model.attention_probs_dropout_prob=0.1"],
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


def train_in_pairs(recipe, runs):
    """Each (seed, assignments) in order, two at once on a thread each."""
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(lambda run: train(recipe, run[0], "run.threads=1", *run[1]), runs)


def rates():
    runs = [(seed, [f"optimizer.lr={rate}"]) for rate in OTHER_RATES for seed in SEEDS]
    results = train_in_pairs("tiny", runs)
    print_heads(["Plain recipe's rate", *(f"Seed {seed}" for seed in SEEDS)])
    for rate in OTHER_RATES:
        print_row([f"{rate:g}", *(f"{next(results)[0]:.3f}" for _ in SEEDS)])


def race():
    print_heads(["Seed", "Plain: loss", "seconds", "Fast: loss", "seconds", "Share of the time"])
    for seed in SEEDS:
        plain, fast = train("tiny", seed), train("fast", seed)
        cells = [cell for loss, took in (plain, fast) for cell in (f"{loss:.3f}", f"{took:.0f}")]
        print_row([str(seed), *cells, f"{fast[1] / plain[1]:.0%}"])


def methods():
    results = train_in_pairs("fast", [(SEEDS[0], change) for change in CHANGES.values()])
    print_heads(["Change to fast.toml", "Held-out loss", "Seconds"])
    for change, (loss, seconds) in zip(CHANGES, results, strict=True):
        print_row([change, f"{loss:.3f}", f"{seconds:.0f}"])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (rates, race, methods)}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()
