"""Times Tactus and PyTorch in turn on the same batches, and prints a Markdown table.

Usage: ./run peer tests/benchmark/compare.py DATA
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
TACTUS = HERE.parent.parent / "build/bin/tactus"
SIZE_KEYS = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size")
MODELS = {"tiny": (2, 128, 2, 512), "mini": (4, 256, 4, 1024)}
PROGRAMS = ("stock", "tuned", "tactus")
WARM_UP_STEPS = 2


class Measurement(NamedTuple):
    tokens: int
    rate: float
    megabytes: float


def command_for(program, data, out, model, layout, steps):
    sizes = dict(zip(SIZE_KEYS, MODELS[model], strict=True))
    if program != "tactus":
        settings = {"data": str(data), "out": out, "layout": layout, "sizes": sizes}
        settings |= {"steps": steps, "variant": program}
        return [sys.executable, HERE / "pytorch_peer.py", json.dumps(settings)]
    assignments = [f"model.{key}={size}" for key, size in sizes.items()] + [
        f"run.dir={out}",
        f"data.train.layout={layout}",
        f"train.max_duration={steps}ba",
        "train.shuffle=false",
        "data.eval.enabled=false",
        "callbacks.checkpoint_saver.enabled=false",
        "log.level=warning",
    ]
    return [TACTUS, "train", HERE / "wikitext.toml", *(f"--set={each}" for each in assignments)]


def measure(program, data, model, layout, timed_steps):
    with tempfile.TemporaryDirectory() as out:
        command = command_for(program, data, out, model, layout, WARM_UP_STEPS + timed_steps)
        environment = os.environ | {"TACTUS_DATA": str(data)}
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{program} failed")
        steps = [json.loads(line) for line in Path(out, "metrics.jsonl").read_text().splitlines()]
    first, last = steps[WARM_UP_STEPS - 1], steps[-1]
    if not last["loss"] < steps[0]["loss"]:
        sys.exit(f"{program} did not learn")
    tokens = last["token"] - first["token"]
    return Measurement(
        tokens, tokens / (last["seconds"] - first["seconds"]), usage.ru_maxrss / 1024
    )


def table_row(model, layout, results):
    if len({each.tokens for runs in results.values() for each in runs}) != 1:
        sys.exit("the programs did not train on the same tokens")
    cells, medians = [f"{model}, {layout}"], {}
    for program, runs in results.items():
        rates = [each.rate for each in runs]
        medians[program] = statistics.median(rates)
        cells.append(f"{medians[program]:,.0f} ({min(rates):,.0f}–{max(rates):,.0f})")
    cells.append(f"**{medians['tactus'] / medians['tuned']:.2f}×**")
    memory = [statistics.median(each.megabytes for each in runs) for runs in results.values()]
    cells.append(" / ".join(f"{megabytes:,.0f}" for megabytes in memory))
    return "| " + " | ".join(cells) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/ and vocab/")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--no-stock", action="store_true", help="leave out the slowest program")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=6, choices=range(1, 51), metavar="1..50")
    arguments = parser.parse_args()

    programs = PROGRAMS[1:] if arguments.no_stock else PROGRAMS
    names = [program.capitalize() for program in programs]
    heads = ["Real tokens/s", *names, "÷ tuned", "Peak MiB: " + " / ".join(names)]
    print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    for layout in ("lines", "windows"):
        for model in arguments.models:
            results = defaultdict(list)
            for program in programs * arguments.runs:
                results[program].append(
                    measure(program, arguments.data.resolve(), model, layout, arguments.steps)
                )
            print(table_row(model, layout, results), flush=True)


if __name__ == "__main__":
    main()
