"""Measures what processes gain, and what ZeRO and recomputation save.

Usage: python3 tests/benchmark/scaling.py DATA [speed] [optimizer] [recomputation]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import print_heads, print_row, spread
from workload import read_metrics, train_command

MIB = 1 << 20


def train(data, model, processes, steps, *assignments):
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(
            [*train_command(model, out, steps, *assignments), f"--nproc={processes}"],
            env=os.environ | {"TACTUS_DATA": str(data)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return read_metrics(out)


def take_turns(data, title, variants):
    """Each variant is a number of processes and settings. Ratios are to the first."""
    print_heads([title, *variants])
    for model, steps in (("tiny", 14), ("mini", 6)):
        rates = {name: [] for name in variants}
        for name, (processes, *settings) in list(variants.items()) * 3:
            _, first, *_, last = train(data, model, processes, steps, *settings)
            seconds = last["seconds"] - first["seconds"]
            rates[name].append((last["token"] - first["token"]) / seconds)
        usual = statistics.median(next(iter(rates.values())))
        cells = [
            f"{spread(each)}, {statistics.median(each) / usual:.2f}×" for each in rates.values()
        ]
        print_row([model, *cells])


def speed(data):
    variants = {
        "1 × 1": (1, "run.threads=1"),
        "2 × 1": (2, "run.threads=1"),
        "2 × 1, ZeRO 2": (2, "run.threads=1", "distributed.zero_stage=2"),
        "2 × 1, ZeRO 3": (2, "run.threads=1", "distributed.zero_stage=3"),
        "2 × 1, tensor parallel": (2, "run.threads=1", "distributed.tensor_parallel=2"),
    }
    take_turns(data, "Tokens/s, processes × threads", variants)


def optimizer(data):
    print("| Processes | ZeRO stage | Optimizer MiB on rank 0 |\n|---|---|---|")
    for processes, stage in ((2, 0), (2, 1), (3, 1), (4, 2), (8, 2)):
        settings = ("callbacks.memory_monitor={}", f"distributed.zero_stage={stage}")
        (step,) = train(data, "base", processes, 1, "train.batch_size=1", *settings)
        print(
            f"| {processes} | {stage} | {step['memory/optimizer_bytes'] / MIB:,.0f} |", flush=True
        )


def recomputation(data):
    print("| Kernels | Recomputed | Peak MiB of a step |\n|---|---|---|")
    cases = [("fused", each) for each in (None, "gelu", "layers")]
    for kernels, part in [*cases, ("reference", None), ("reference", "attention")]:
        settings = ["data.train.max_length=512", "train.batch_size=4", "train.microbatch_size=4"]
        settings += [f"run.kernels={kernels}", "callbacks.memory_monitor={}"]
        settings += [f"model.recompute_{part}=true"] if part else []
        (step,) = train(data, "base", 1, 1, *settings)
        peak = step["memory/peak_step_bytes"] / MIB
        print(f"| {kernels} | {part or 'nothing'} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, optimizer, recomputation)}
    for name in sys.argv[2:] or tables:
        tables[name](Path(sys.argv[1]).resolve())
        print()
