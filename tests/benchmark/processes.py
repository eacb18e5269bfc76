"""Runs the programs that a benchmark compares, and the settings that make the peers fastest."""

import os
import subprocess
import sys
from typing import NamedTuple

from workload import HERE, ROOT

KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
ONEDNN = {"LD_PRELOAD": str(ROOT / "build/lib/libonednn_sgemm.so")}


class Measurement(NamedTuple):
    rate: float
    mebibytes: float


def output_of(command, settings=None):
    return subprocess.check_output(command, env=os.environ | (settings or {}), text=True).strip()


def run(command, settings=None):
    """Its output, and its peak memory in MiB."""
    result = subprocess.run(
        [sys.executable, HERE / "peak_memory.py", *command],
        env=os.environ | (settings or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stdout}")
    output, kibibytes = result.stdout.rsplit("\n", 1)
    return output, int(kibibytes) / 1024


def prepare_peers():
    subprocess.run([ROOT / "run", "build", "onednn_sgemm"], check=True)
    # torch.compile needs a compiler.
    os.environ["CXX"] = output_of([ROOT / "run", "with", "printenv", "CXX"])


def matmul_limit():
    """FLOP/s with the better of the two libraries."""
    command = [sys.executable, HERE / "matmul_limit.py"]
    return max(float(output_of(command, settings)) for settings in ({}, ONEDNN))
