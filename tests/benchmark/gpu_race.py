"""Times Tactus and transformers in turn on each workload, and prints a Markdown table."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import count

from gpu_work import REHEARSAL, WARM_UP_STEPS, WORKLOADS, Failure, Machine, Workload
from tables import print_heads, print_row, spread
from workload import HERE

PEER_MODES = ("eager", "compiled")
run_numbers = count()


class PeerProcess:
    def __init__(self, machine: Machine, work: Workload) -> None:
        arguments = [json.dumps(work), str(machine.text), str(machine.vocab), machine.device]
        self.process = subprocess.Popen(
            [sys.executable, "-B", str(HERE / "gpu_peer.py"), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "4", "OMP_NUM_THREADS": "2"},
        )

    def read(self) -> str:
        """Empty once it has ended."""
        assert self.process.stdout
        return self.process.stdout.readline()

    def measure(self, request: str) -> float:
        if self.process.poll() is None:
            print(request, file=self.process.stdin, flush=True)
        if not (answer := self.read()):
            raise Failure("the peer has ended; its error is above")
        return float(answer)


def tactus_rate(machine: Machine, work: Workload, *assignments: str) -> float:
    """Real tokens a second, after the warm-up."""
    warm_up = WARM_UP_STEPS
    # Small batches run longer, so that capturing falls in the warm-up, like the peer's compiling.
    if work.is_small():
        warm_up, work = work.steps, work._replace(steps=4 * work.steps)
    settings = [
        "train.drop_last=true",
        "optimizer.lr=1e-4",
        "callbacks.checkpoint_saver.enabled=false",
        "log.level=warning",
    ]
    rows = machine.start(
        f"race {next(run_numbers)}", *work.assignments(), *settings, *assignments
    ).finish()
    first, last = rows[warm_up - 1], rows[-1]
    if any(row["loss"] is None for row in rows):
        raise Failure("Tactus diverged")
    return float((last["token"] - first["token"]) / (last["seconds"] - first["seconds"]))


def race(name: str, work: Workload, peer: PeerProcess, machine: Machine, turns: int) -> None:
    variants: dict[str, list[str]] = {"Tactus": []}
    if work.is_small():
        variants["Tactus, cuda_graphs"] = ["run.cuda_graphs=true"]
    if work.layout == "windows":
        variants["Tactus, low_precision_layernorm"] = ["algorithms.low_precision_layernorm={}"]
        variants["Tactus, deterministic"] = ["run.deterministic=true"]
    runners: dict[str, Callable[[], float]] = {
        mode: partial(peer.measure, mode) for mode in PEER_MODES
    }
    runners |= {
        label: partial(tactus_rate, machine, work, *each) for label, each in variants.items()
    }

    rates: dict[str, list[float]] = {label: [] for label in runners}
    for _ in range(turns):
        for label, run in runners.items():
            rates[label].append(run())
    best_peer = max(statistics.median(rates[mode]) for mode in PEER_MODES)
    limit = peer.measure("matmul") if work.layout == "windows" else None
    for label, each in rates.items():
        median = statistics.median(each)
        share = (
            f"{median * work.flops_per_token() / limit:.0%} of {limit / 1e12:.3g} TFLOP/s"
            if limit
            else ""
        )
        print_row([name, label, spread(each), f"{median / best_peer:.2f}×", share])


def run_race(machine: Machine, turns: int) -> bool:
    workloads = WORKLOADS if machine.device == "cuda" else REHEARSAL
    # They compile side by side, and all have finished before anything is timed.
    peers = {name: PeerProcess(machine, work) for name, work in workloads.items()}
    for peer in peers.values():
        peer.read()

    print_heads(["Work", "Program", "Tokens/s", "÷ the faster peer", "Share of the matmul rate"])
    passed = True
    for name, peer in peers.items():
        try:
            race(name, workloads[name], peer, machine, turns)
        except Failure as failure:
            print(f"FAILED  {name}: {failure}", flush=True)
            passed = False
        peer.process.communicate()
    return passed
