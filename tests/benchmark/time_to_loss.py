"""Compares the fast recipes with the plain ones on a text, and measures what each method is worth.

Usage: python3 tests/benchmark/time_to_loss.py TEXT {rates,race,methods,recipes}…
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomllib
from tables import print_heads, print_row
from workload import ROOT, TACTUS, read_metrics

SEEDS = (1, 2, 3)
PRETRAINING = ("bert/tiny", "bert/fast", "bert/pretraining", "modernbert/tiny")
PRETRAINING += ("gpt/tiny", "gpt/fast")


def settings_of(recipe):
    return tomllib.loads((ROOT / f"recipes/{recipe}.toml").read_text())


def with_algorithm(name, is_on=True):
    return [f"algorithms.{name}.enabled={str(is_on).lower()}"]


PLAIN_MODEL = ["model=", *(f"model.{k}={v}" for k, v in settings_of("bert/tiny")["model"].items())]
CHANGES = {
    "none": [],
    "AdamW at 3e-3": ["optimizer=", "optimizer.type=adamw", "optimizer.lr=3e-3"],
    "no `mask_rate_schedule`": with_algorithm("mask_rate_schedule", False),
    "no `gradient_clipping`": with_algorithm("gradient_clipping", False),
    **{
        f"`{name}`": with_algorithm(name)
        for name in ("seq_length_warmup", "batch_size_warmup", "layer_freezing")
        + ("label_smoothing", "ema", "swa", "low_precision_layernorm")
    },
    "the model of tiny.toml": PLAIN_MODEL,
    "that with `alibi`": PLAIN_MODEL + with_algorithm("alibi"),
    "that with `gated_linear_units`, 320 wide": [
        *PLAIN_MODEL,
        *with_algorithm("gated_linear_units"),
        "model.intermediate_size=320",
    ],
}


def train(text, recipe, seed, *assignments):
    """The last evaluation's masked-LM or next-token loss, and the seconds from launch to exit."""
    with tempfile.TemporaryDirectory() as out:
        settings = [f"run.dir={out}", f"run.seed={seed}", f"data.train.files={text}", *assignments]
        command = [TACTUS, "train", ROOT / f"recipes/{recipe}.toml"]
        launch = time.monotonic()
        subprocess.run(
            [*command, *(f"--set={each}" for each in settings)], check=True, capture_output=True
        )
        seconds = time.monotonic() - launch
        last = [line for line in read_metrics(out) if line["kind"] == "eval"][-1]
    print(f"  {recipe}, seed {seed}, {assignments}: {last}", file=sys.stderr, flush=True)
    return last.get("mlm_loss", last["loss"]), seconds


def train_in_pairs(text, runs):
    """Each (recipe, seed, assignments…) in order, two at once on a thread each."""
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(lambda run: train(text, *run, "run.threads=1"), runs)


def rates(arguments):
    """The race has the recipe's own rate."""
    factors = (0.5, 2)
    recipes = [f"{folder}/tiny" for folder in arguments.folders]
    runs = [
        (recipe, SEEDS[0], f"optimizer.lr={factor * settings_of(recipe)['optimizer']['lr']}")
        for recipe in recipes
        for factor in factors
    ]
    results = train_in_pairs(arguments.text, runs)
    print_heads([f"Held-out loss, seed {SEEDS[0]}", *(f"{each} × the rate" for each in factors)])
    for recipe in recipes:
        print_row([recipe, *(f"{next(results)[0]:.3f}" for _ in factors)])


def race(arguments):
    print_heads(
        ["", "Seed", "Plain: loss", "seconds", "Fast: loss", "seconds", "Share of the time"]
    )
    for folder in arguments.folders:
        for seed in SEEDS:
            plain, fast = (train(arguments.text, f"{folder}/{x}", seed) for x in ("tiny", "fast"))
            cells = [x for loss, took in (plain, fast) for x in (f"{loss:.3f}", f"{took:.0f}")]
            print_row([folder, str(seed), *cells, f"{fast[1] / plain[1]:.0%}"])


def methods(arguments):
    runs = [("bert/fast", seed, *change) for change in CHANGES.values() for seed in SEEDS]
    results = train_in_pairs(arguments.text, runs)
    print_heads(["Change to fast.toml", *(f"Seed {seed}" for seed in SEEDS), "Mean", "Seconds"])
    for change in CHANGES:
        losses, seconds = zip(*(next(results) for _ in SEEDS), strict=True)
        cells = [f"{loss:.3f}" for loss in (*losses, statistics.mean(losses))]
        print_row([change, *cells, f"{statistics.median(seconds):.0f}"])


def recipes(arguments):
    results = train_in_pairs(arguments.text, [(recipe, SEEDS[0]) for recipe in PRETRAINING])
    print_heads(["Recipe", "Held-out loss"])
    for recipe, (loss, _) in zip(PRETRAINING, results, strict=True):
        print_row([recipe, f"{loss:.2f}"])


def main():
    tables = {table.__name__: table for table in (rates, race, methods, recipes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=lambda path: Path(path).resolve(), help="a file or a pattern")
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--folders", nargs="+", choices=("bert", "gpt"), default=("bert", "gpt"))
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments)
        print()


if __name__ == "__main__":
    main()
