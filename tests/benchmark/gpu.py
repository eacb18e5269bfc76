"""Everything that needs a GPU, in order: doctor and the test suite, the checks, and the race.

Usage: python3 tests/benchmark/gpu.py BIN DATA [--only PART...] [--device cpu]

BIN holds tactus and tactus_tests. DATA holds wikitext-2/, vocab/ and glue/. The race needs PyTorch
for CUDA, transformers and PEFT. Each part runs even if the last failed, since a GPU may not be at
hand for long, and the race takes fewer turns if that keeps the whole within --minutes.
--device cpu rehearses the checks and the race at a toy size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_checks import run_checks
from gpu_race import run_race
from gpu_work import Machine

PARTS = ("tests", "checks", "race")
MOST_SHARDS = 12


def run_tests(machine: Machine) -> bool:
    doctor = subprocess.run([machine.program, "doctor"], check=False)
    shards = min(MOST_SHARDS, len(os.sched_getaffinity(0)))

    def passes(shard: int) -> bool:
        flags = [f"--shard-count={shards}", f"--shard-index={shard}", "--allow-running-no-tests"]
        command = [machine.program.with_name("tactus_tests"), "--rng-seed=1", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        summary = "\n".join(done.stdout.strip().splitlines()[-2:])
        print(summary if done.returncode == 0 else done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(shards) as pool:
        return all(list(pool.map(passes, range(shards)))) and doctor.returncode == 0


def run_part(part: str, machine: Machine, turns: int, deadline: float) -> bool:
    print(f"\n## {part.capitalize()}\n", flush=True)
    if part == "tests":
        return run_tests(machine)
    if missing := [str(file) for file in (machine.text, machine.vocab) if not file.exists()]:
        print("This part needs", " and ".join(missing))
        return False
    return run_checks(machine) if part == "checks" else run_race(machine, turns, deadline)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bin", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    start = time.monotonic()
    deadline = start + 60 * arguments.minutes

    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(
            arguments.bin.resolve() / "tactus",
            arguments.data.resolve(),
            arguments.device,
            Path(scratch),
        )
        parts = [part for part in PARTS if part in arguments.only]
        failed = [part for part in parts if not run_part(part, machine, arguments.turns, deadline)]
    print(f"\nIt took {(time.monotonic() - start) / 60:.1f} minutes.")
    if failed:
        sys.exit(f"\nFailed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
