"""Measures how long training waits for a checkpoint of BERT-base, in Tactus and with torch.save.

Usage: ./run peer tests/benchmark/save_stall.py DATA
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM
from workload import HERE, SIZE_KEYS, TACTUS

# Enough steps between saves for each write to end before the next begins.
SAVES, STEPS_BETWEEN = 5, 4


def tactus_stalls(data, folder):
    assignments = [
        f"model.{key}={size}" for key, size in zip(SIZE_KEYS, (12, 768, 12, 3072), strict=True)
    ] + [
        f"run.dir={folder / 'run'}",
        "train.batch_size=8",
        f"train.max_duration={SAVES * STEPS_BETWEEN}ba",
        "data.eval.enabled=false",
        f"callbacks.checkpoint_saver.interval={STEPS_BETWEEN}ba",
        "callbacks.checkpoint_saver.keep=1",
    ]
    command = [TACTUS, "train", HERE / "wikitext.toml", *(f"--set={each}" for each in assignments)]
    environment = os.environ | {"TACTUS_DATA": str(data)}
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr
    return [float(seconds) for seconds in re.findall(r"training waited (\S+) s", log)]


def pytorch_stalls(folder):
    model = BertForMaskedLM(BertConfig())
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    ids = torch.ones(1, 8, dtype=torch.long)
    model(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    for _ in range(SAVES):
        start = time.perf_counter()
        with (folder / "state.pt").open("wb") as file:
            torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
            os.fsync(file.fileno())
        yield time.perf_counter() - start
        (folder / "state.pt").unlink()


def main(data):
    with tempfile.TemporaryDirectory() as name:
        stalls = {
            "Tactus": tactus_stalls(data.resolve(), Path(name)),
            "torch.save and fsync": list(pytorch_stalls(Path(name))),
        }
    for program, seconds in stalls.items():
        each = ", ".join(f"{value:.2f}" for value in seconds)
        print(f"{program}: median {statistics.median(seconds):.2f} s ({each})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
