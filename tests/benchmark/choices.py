"""Scores SmolLM2-135M on ARC-Easy with Tactus and with lm-eval, and compares each row and the time.

Both compute in fp32. lm-eval first tries its settings on some of the rows, and is then timed in its
best once its model is loaded. Tactus is timed from launch to exit.

Usage: ./run peer tests/benchmark/choices.py DATA [--rows N]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from processes import KEEP_MEMORY, ONEDNN, prepare_peers, run
from tables import print_heads, print_row
from workload import HERE, TACTUS

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROMPT = "{{query}}\nAnswer:"
TRIAL_ROWS = 32
USUAL_BATCH_SIZE, OTHER_BATCH_SIZE = 16, 64
# A log-likelihood is a sum of up to some tens of terms in fp32.
TOLERANCE = 1e-3

Scores = list[list[float]]


def with_tactus(rows: Path) -> tuple[float, list[dict[str, Any]]]:
    out = rows.with_name("tactus.jsonl")
    command = [TACTUS, "eval", MODEL, "--input", rows, "--format=multiple_choice", "-o", out]
    command += ["--precision=fp32", f"--set=data.eval.prompt={json.dumps(PROMPT)}"]
    start = time.perf_counter()
    run(command)
    seconds = time.perf_counter() - start
    return seconds, [json.loads(line) for line in out.read_text().splitlines()]


def with_lm_eval(rows: Path, batch_size: int, library: dict[str, str]) -> tuple[float, Scores]:
    out = rows.with_name("lm_eval.json")
    command = [sys.executable, HERE / "choices_peer.py", MODEL, PROMPT, rows, str(batch_size), out]
    run(command, KEEP_MEMORY | library)
    results = json.loads(out.read_text())
    return results["seconds"], results["rows"]


def best_settings(rows: Path) -> tuple[int, dict[str, str]]:
    """The better matmul library, and then the better batch size."""
    tried: list[tuple[float, int, dict[str, str]]] = []

    def best_after(batch_size: int, library: dict[str, str]) -> tuple[int, dict[str, str]]:
        tried.append((with_lm_eval(rows, batch_size, library)[0], batch_size, library))
        print(f"  {tried[-1]}", file=sys.stderr, flush=True)
        return min(tried, key=lambda each: each[0])[1:]

    best_after(USUAL_BATCH_SIZE, {})
    return best_after(OTHER_BATCH_SIZE, best_after(USUAL_BATCH_SIZE, ONEDNN)[1])


def compare(ours: list[dict[str, Any]], theirs: Scores) -> None:
    largest, differing, faults = 0.0, 0, []
    for row, values in zip(ours, map(np.array, theirs), strict=True):
        difference = np.abs(values - row["log_likelihoods"]).max()
        if not difference <= TOLERANCE:
            faults.append(f"row {row['row']}: {row['log_likelihoods']}, and lm-eval has {values}")
        largest = max(largest, difference)
        lengths = [len(choice) for choice in row["choices"]]
        for key, scores in (("choice", values), ("choice_norm", values / lengths)):
            if scores.max() - scores[row[key]] > 2 * difference:
                faults.append(f"row {row['row']}: its {key} is not lm-eval's")
            differing += row[key] != scores.argmax()
    print(f"Of {len(ours):,} rows, {differing} choices differ from lm-eval's.")
    print(f"The log-likelihoods differ by at most {largest:.1e}.")
    for score in ("accuracy", "accuracy_norm"):
        print(f"{score}: {np.mean([row[score] for row in ours]):.4f}")
    if faults:
        sys.exit("These are beyond rounding:\n" + "\n".join(faults))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with benchmarks/arc_easy.jsonl")
    parser.add_argument("--rows", type=int, default=400, help="the first so many; 0 is all 2,376")
    parser.add_argument("--batch-size", type=int, help="lm-eval's, with oneDNN and no trials")
    parser.add_argument("--stored", type=Path, help="choices_peer.py's results, in place of a race")
    arguments = parser.parse_args()
    lines = (arguments.data / "benchmarks/arc_easy.jsonl").read_text().splitlines(keepends=True)
    lines = lines[: arguments.rows or None]

    with tempfile.TemporaryDirectory() as scratch:
        rows, trial = Path(scratch, "rows.jsonl"), Path(scratch, "trial.jsonl")
        rows.write_text("".join(lines))
        trial.write_text("".join(lines[:TRIAL_ROWS]))
        run([TACTUS, "predict", MODEL, "This downloads the model."])
        seconds, ours = with_tactus(rows)
        if arguments.stored:
            print(f"Tactus took {seconds:.1f} s.")
            compare(ours, json.loads(arguments.stored.read_text())["rows"][: len(lines)])
            return
        prepare_peers()
        settings = (arguments.batch_size, ONEDNN) if arguments.batch_size else best_settings(trial)
        peer_seconds, theirs = with_lm_eval(rows, *settings)
    print_heads(["Rows", "Tactus, s", "lm-eval, s", "Share of its time"])
    peer = (
        f"{peer_seconds:.1f}, in batches of {settings[0]} with {'oneDNN' if settings[1] else 'MKL'}"
    )
    print_row([f"{len(lines):,}", f"{seconds:.1f}", peer, f"**{seconds / peer_seconds:.0%}**"])
    compare(ours, theirs)


if __name__ == "__main__":
    main()
