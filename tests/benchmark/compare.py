"""Times Tactus and its Python peers on the same batches, and prints two Markdown tables.

Each peer runs once. The fastest then takes turns with Tactus and with a bare matrix product.

Usage: ./run peer tests/benchmark/compare.py DATA
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tables import print_heads, print_row, spread
from workload import BATCH_SIZES, HERE, MODELS, ROOT, read_metrics, sizes_of, train_command

VOCAB_SIZE = 30522
# Steps to warm up, and steps to time.
STEPS = {"tiny": (2, 10), "mini": (2, 4), "base": (2, 2)}
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
ONEDNN = {"LD_PRELOAD": str(ROOT / "build/tests/libonednn_sgemm.so")}
SETTINGS = {"defaults": {}, "malloc": KEEP_MEMORY, "malloc, oneDNN": KEEP_MEMORY | ONEDNN}
OTHER_PEERS = ("stock", "compiled", "lightning", "composer")


class Measurement(NamedTuple):
    rate: float
    mebibytes: float


def output_of(command, settings=None):
    return subprocess.check_output(command, env=os.environ | (settings or {}), text=True).strip()


def useful_flops(model, lengths, masked):
    layers, hidden, _, intermediate = MODELS[model]
    dense = sum(lengths) * layers * (4 * hidden**2 + 2 * hidden * intermediate)
    attention = layers * 2 * hidden * sum(length**2 for length in lengths)
    return 6 * (dense + attention + masked * hidden * (hidden + VOCAB_SIZE))


def matmul_limit():
    """With the better of the two libraries."""
    command = [sys.executable, HERE / "matmul_limit.py"]
    return max(float(output_of(command, settings)) for settings in ({}, ONEDNN))


class Workload:
    def __init__(self, data, model, layout, scratch):
        self.model, self.layout, self.scratch = model, layout, scratch
        self.batches = str(scratch / "batches.pt")
        self.warm_up, timed = STEPS[model]
        self.steps = self.warm_up + timed
        plan = {"data": str(data), "layout": layout, "size": BATCH_SIZES[model]}
        plan |= {"steps": self.steps, "out": self.batches}
        made = output_of([sys.executable, HERE / "peer_batches.py", json.dumps(plan)])
        shapes = json.loads(made)[self.warm_up :]
        self.tokens = sum(sum(lengths) for lengths, _ in shapes)
        self.flops_per_token = sum(useful_flops(model, *each) for each in shapes) / self.tokens

    def command(self, program, out):
        if program == "tactus":
            size = f"train.batch_size={BATCH_SIZES[self.model]}"
            layout = f"data.train.layout={self.layout}"
            return train_command(self.model, out, self.steps, size, layout, "train.shuffle=false")
        python = sys.executable
        if program == "composer":
            python = output_of(
                [ROOT / "run", "composer", "-c", "import sys; print(sys.executable)"]
            )
        task = {"batches": self.batches, "sizes": sizes_of(self.model), "out": out}
        return [python, HERE / "pytorch_peer.py", json.dumps(task | {"program": program})]

    def measure(self, program, settings="defaults"):
        out = tempfile.mkdtemp(dir=self.scratch)
        with Path(out).with_suffix(".log").open("w+") as log:
            environment = os.environ | SETTINGS[settings]
            command = self.command(program, out)
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                sys.exit(f"{program} failed:\n{Path(log.name).read_text()}")
        steps = read_metrics(out)
        first, last = steps[self.warm_up - 1], steps[-1]
        if last["token"] - first["token"] != self.tokens:
            sys.exit(f"{program} trained on other tokens")
        if not min(step["loss"] for step in steps[1:]) < steps[0]["loss"]:
            sys.exit(f"{program} did not learn")
        rate = self.tokens / (last["seconds"] - first["seconds"])
        return Measurement(rate, usage.ru_maxrss / 1024)


def try_peers(workload):
    """The tuned loop under each setting, then the others under the best of them."""
    peers = {("tuned", settings): workload.measure("tuned", settings) for settings in SETTINGS}
    _, best = max(peers, key=lambda peer: peers[peer].rate)
    return peers | {(program, best): workload.measure(program, best) for program in OTHER_PEERS}


def race(workload, peers, runs):
    fastest = max(peers, key=lambda peer: peers[peer].rate)
    turns = [
        (workload.measure(*fastest), workload.measure("tactus"), matmul_limit())
        for _ in range(runs)
    ]
    theirs, ours, limits = zip(*turns, strict=True)
    their_rates, our_rates = [each.rate for each in theirs], [each.rate for each in ours]
    our_rate = statistics.median(our_rates)
    our_memory = statistics.median(each.mebibytes for each in ours)
    least_memory = min(each.mebibytes for (name, _), each in peers.items() if name == "tuned")
    return [
        f"{fastest[0]} ({fastest[1]}): {spread(their_rates)}",
        spread(our_rates),
        f"**{our_rate / statistics.median(their_rates):.2f}×**",
        spread([limit / 1e9 for limit in limits]),
        f"**{our_rate * workload.flops_per_token / statistics.median(limits):.0%}**",
        f"{our_memory:,.0f} / {least_memory:,.0f} = {our_memory / least_memory:.0%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/ and vocab/")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    subprocess.run([ROOT / "run", "build", "onednn_sgemm"], check=True)
    # torch.compile needs a compiler.
    os.environ["CXX"] = output_of([ROOT / "run", "with", "printenv", "CXX"])
    os.environ["TACTUS_DATA"] = str(data)

    print_heads(["Tokens/s", *(f"tuned ({each})" for each in SETTINGS), *OTHER_PEERS])
    races = []
    for layout in ("lines", "windows"):
        for model in arguments.models:
            with tempfile.TemporaryDirectory() as scratch:
                workload, name = Workload(data, model, layout, Path(scratch)), f"{model}, {layout}"
                peers = try_peers(workload)
                print_row([name, *(f"{each.rate:,.0f}" for each in peers.values())])
                races.append([name, *race(workload, peers, arguments.runs)])
    print()
    heads = ["Tokens/s", "Fastest peer", "Tactus", "Ratio", "Limit, GFLOP/s", "Share of it"]
    print_heads([*heads, "Peak MiB, Tactus / tuned"])
    for row in races:
        print_row(row)


if __name__ == "__main__":
    main()
