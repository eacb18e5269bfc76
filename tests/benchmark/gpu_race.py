"""Times Tactus and transformers in turn on each workload, and prints a Markdown table."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from gpu_decoders import decoder_races
from gpu_work import (
    REHEARSAL,
    WARM_UP_STEPS,
    WORKLOADS,
    Failure,
    Machine,
    Race,
    Workload,
    tokens_per_second,
)
from tables import print_heads, print_row, spread
from workload import HERE

PEER_MODES = ("eager", "compiled")


class PeerProcess:
    def __init__(self, script: str, *arguments: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-B", str(HERE / script), *arguments],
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


def bert_race(machine: Machine, work: Workload) -> Race:
    peer = ["gpu_peer.py", json.dumps(work), str(machine.text), str(machine.vocab), machine.device]
    warm_up = WARM_UP_STEPS
    variants: dict[str, list[str]] = {"Tactus": []}
    if work.is_small():
        variants["Tactus, cuda_graphs"] = ["run.cuda_graphs=true"]
        # They run longer, so that capturing falls in the warm-up, like the peer's compiling.
        warm_up, work = work.steps, work._replace(steps=4 * work.steps)
    if work.layout == "windows":
        variants["Tactus, low_precision_layernorm"] = ["algorithms.low_precision_layernorm={}"]
        variants["Tactus, deterministic"] = ["run.deterministic=true"]
    rate = partial(tokens_per_second, machine, HERE / "gpu.toml", warm_up, *work.assignments())
    return Race(
        peer,
        {label: partial(rate, *each) for label, each in variants.items()},
        work.flops_per_token() if work.layout == "windows" else None,
    )


def hold(name: str, race: Race, peer: PeerProcess, turns: int, deadline: float) -> None:
    """It takes fewer turns if another would pass the deadline, but at least one."""
    runners: dict[str, Callable[[], float]] = {
        mode: partial(peer.measure, mode) for mode in PEER_MODES
    } | race.runners
    rates: dict[str, list[float]] = {label: [] for label in runners}
    for _ in range(turns):
        start = time.monotonic()
        for label, run in runners.items():
            rates[label].append(run())
        if 2 * time.monotonic() - start > deadline:
            break
    best_peer = max(statistics.median(rates[mode]) for mode in PEER_MODES)
    limit = peer.measure("matmul") if race.flops_per_token else 0
    for label, each in rates.items():
        median = statistics.median(each)
        share = ""
        if race.flops_per_token:
            share = f"{median * race.flops_per_token / limit:.0%} of {limit / 1e12:.3g} TFLOP/s"
        print_row([name, label, str(len(each)), spread(each), f"{median / best_peer:.2f}×", share])


def run_race(machine: Machine, turns: int, deadline: float) -> bool:
    workloads = WORKLOADS if machine.device == "cuda" else REHEARSAL
    races = {name: bert_race(machine, work) for name, work in workloads.items()}
    races |= decoder_races(machine)
    # These compile side by side, and all have finished before anything is timed.
    peers = {name: PeerProcess(*race.peer) for name, race in races.items() if not race.fills_gpu}
    for peer in peers.values():
        peer.read()

    print_heads(
        ["Work", "Program", "Turns", "Tokens/s", "÷ the faster peer", "Share of the matmul rate"]
    )
    passed = True
    for index, (name, race) in enumerate(races.items()):
        now = time.monotonic()
        own_deadline = now + (deadline - now) / (len(races) - index)
        if race.fills_gpu:
            peers[name] = PeerProcess(*race.peer)
            peers[name].read()
        try:
            hold(name, race, peers[name], turns, own_deadline)
        except Failure as failure:
            print(f"FAILED  {name}: {failure}", flush=True)
            passed = False
        peers[name].process.communicate()
    return passed
