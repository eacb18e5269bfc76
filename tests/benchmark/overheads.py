"""Measures the start, where a step's time goes, and memory over a long run.

Usage: TACTUS_DATA=… python3 tests/benchmark/overheads.py [start] [step] [memory]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tables import print_heads, print_row, spread
from workload import BATCH_SIZES, ROOT, TACTUS, read_metrics, train_command

ARITHMETIC = ("forward", "loss", "backward", "gradient_clipping", "optimizer")


def command_for(model, out, steps, *assignments):
    size = f"train.batch_size={BATCH_SIZES[model]}"
    return train_command(model, out, steps, size, *assignments)


def seconds_to_first_step(model):
    """The moment that the first step's line appears, less that step's own time."""
    with tempfile.TemporaryDirectory() as out:
        metrics, launch = Path(out, "metrics.jsonl"), time.monotonic()
        with subprocess.Popen(command_for(model, out, 2), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not (metrics.exists() and metrics.stat().st_size):
                time.sleep(0.005)
            ended = time.monotonic() - launch
        return ended - read_metrics(out)[0]["seconds"], ended


def start():
    seconds_to_first_step("tiny")  # prepares the data
    print_heads(["Seconds from launch", "First step begins", "It ends"])
    for model in BATCH_SIZES:
        times = [seconds_to_first_step(model) for _ in range(3)]
        print_row([model, *(spread(each, ".2f") for each in zip(*times, strict=True))])


def step():
    print_heads(["Share of a step", "ms", *ARITHMETIC, "data wait", "all else"])
    for model, steps in (("tiny", 50), ("mini", 20), ("base", 4)):
        with tempfile.TemporaryDirectory() as out:
            settings = [f"callbacks.profiler.batches={steps}", "log.level=info"]
            settings.append("callbacks.checkpoint_saver.enabled=true")
            settings.append("callbacks.checkpoint_saver.interval=1000ba")
            command = command_for(model, out, steps + 3, *settings)
            subprocess.run(command, check=True, capture_output=True)
            slices = json.loads(next(Path(out).glob("traces/*")).read_text())["traceEvents"]
        whole = max(each["ts"] + each["dur"] for each in slices)
        parts = Counter()
        for each in slices:
            parts[each["name"]] += each["dur"]
        named = [parts[name] for name in (*ARITHMETIC, "data wait")]
        shares = [f"{part / whole:.2%}" for part in (*named, whole - sum(named))]
        print_row([model, f"{whole / steps / 1000:,.0f}", *shares])


def memory():
    """On lines, so that every batch has another size, with evaluations and checkpoints."""
    with tempfile.TemporaryDirectory() as out:
        settings = [f"run.dir={out}", "train.max_duration=10000ba", "data.train.layout=lines"]
        settings.append("callbacks.memory_monitor.interval=2000ba")
        command = [TACTUS, "train", ROOT / "recipes/bert/tiny.toml"]
        subprocess.run(
            [*command, *(f"--set={each}" for each in settings)], check=True, capture_output=True
        )
        lines = [line for line in read_metrics(out) if "memory/resident_bytes" in line]
    print_heads(["Step", *(f"{line['batch']:,}" for line in lines)])
    print_row(["Resident MiB", *(f"{line['memory/resident_bytes'] / 2**20:.1f}" for line in lines)])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (start, step, memory)}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()
