"""What the peers of gpu_race.py share.

A peer warms up and prints "ready". Then it answers each line of input: "eager" and "compiled" with
tokens a second, and "matmul" with FLOP/s.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def matmul_rate(device: str) -> float:
    side, count = (8192 if device == "cuda" else 256), 20
    a, b = torch.randn(2, side, side, device=device, dtype=torch.bfloat16)
    rates = []
    for _ in range(5):
        start = now(device)
        for _ in range(count):
            torch.mm(a, b)
        rates.append(count * 2 * side**3 / (now(device) - start))
    return statistics.median(rates)


def serve(device: str, eager: Callable[[], float], compiled: Callable[[], float]) -> None:
    answers = {"eager": eager, "compiled": compiled, "matmul": lambda: matmul_rate(device)}
    compiled()
    torch.cuda.empty_cache()
    print("ready", flush=True)
    for request in map(str.strip, sys.stdin):
        answer = answers[request]()
        # Tactus runs next, on the same GPU.
        torch.cuda.empty_cache()
        print(answer, flush=True)
