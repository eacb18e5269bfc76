"""Times `tactus predict` on ragged rows beside ONNX Runtime and sentence-transformers, in fp32.

Each peer tries its settings on a part of the rows, and then takes turns with Tactus in its best.
No program's start is counted: the peers are timed once their models are loaded and warm, and
Tactus from launch to exit, less its time for a single row.

Usage: ./run peer tests/benchmark/prediction.py DATA
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx_export import export
from processes import KEEP_MEMORY, ONEDNN, prepare_peers, run
from safetensors.numpy import load_file
from tables import print_heads, print_row, spread
from workload import HERE, TACTUS

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
LENGTHS = {EMBEDDER: 256, RERANKER: 512}
USUAL_BATCH_SIZE, OTHER_BATCH_SIZES = 32, (8, 64)
TOLERANCE = 1e-4
OFFLINE = {"HF_HUB_OFFLINE": "1"}


def lines_of(path):
    return [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def sentences(data):
    lines = lines_of(data / "glue/SST-2/train.tsv")[1:6001]
    return EMBEDDER, [{"text": line.split("\t")[0]} for line in lines]


def paragraphs(data):
    lines = lines_of(data / "wikitext-2/wiki.test.raw")[:800]
    return EMBEDDER, [{"text": line} for line in lines]


def pairs(data):
    rows = [line.split("\t") for line in lines_of(data / "glue/MRPC/train.tsv")[1:1601]]
    return RERANKER, [{"text": row[3], "pair": row[4]} for row in rows]


class Workload:
    def __init__(self, model, rows, scratch):
        self.model, self.count, self.scratch = model, len(rows), scratch
        self.rows, self.sample = scratch / "rows.jsonl", scratch / "sample.jsonl"
        self.rows.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.sample.write_text("".join(json.dumps(row) + "\n" for row in rows[::4]))
        self.first = scratch / "first.jsonl"
        self.first.write_text(json.dumps(rows[0]) + "\n")
        run([TACTUS, "predict", model, "--embeddings", "This downloads the model."])

    def tactus(self):
        """Rows a second, and the results."""
        is_embedding = self.model == EMBEDDER
        out = self.scratch / ("out.safetensors" if is_embedding else "out.jsonl")
        flags = ["--embeddings"] if is_embedding else ["--column=text", "--column=pair"]

        def seconds_for(rows):
            launch = time.perf_counter()
            run([TACTUS, "predict", self.model, "--input", rows, "-o", out, *flags], OFFLINE)
            return time.perf_counter() - launch

        start = min(seconds_for(self.first) for _ in range(2))
        rate = (self.count - 1) / (seconds_for(self.rows) - start)
        if is_embedding:
            return rate, load_file(out)["embeddings"]
        return rate, np.array([json.loads(line)["value"] for line in lines_of(out)])

    def peer(self, rows, task, environment):
        out = self.scratch / "out.npy"
        task = task | {"model": self.model, "is_embedding": self.model == EMBEDDER}
        task |= {"length": LENGTHS[self.model], "rows": str(rows), "out": str(out)}
        command = [sys.executable, HERE / "prediction_peer.py", json.dumps(task)]
        seconds = float(run(command, environment)[0].splitlines()[-1])
        results = np.load(out)
        return len(results) / seconds, results

    def candidates(self, program):
        """Each is a task and an environment."""
        if program == "sentence-transformers":
            return [({"program": program}, KEEP_MEMORY | library) for library in ({}, ONEDNN)]
        graphs = {fuses: str(self.scratch / f"attention-{fuses}.onnx") for fuses in (True, False)}
        for fuses, path in graphs.items():
            export(self.model, self.model == EMBEDDER, fuses, path)
        return [({"program": program, "graph": path}, {}) for path in graphs.values()]

    def tuned(self, program):
        """The best candidate, and then its best batch size."""
        tried = []

        def best_after(candidates):
            for candidate in candidates:
                tried.append((self.peer(self.sample, *candidate)[0], candidate))
                print(f"  {tried[-1]}", file=sys.stderr)
            return max(tried, key=lambda each: each[0])[1]

        task, environment = best_after(
            (task | {"batch_size": USUAL_BATCH_SIZE}, each)
            for task, each in self.candidates(program)
        )
        return best_after((task | {"batch_size": size}, environment) for size in OTHER_BATCH_SIZES)


def race(workload, runs):
    peers = [workload.tuned(each) for each in ("ONNX Runtime", "sentence-transformers")]
    ours, theirs = [], [[] for _ in peers]
    for _ in range(runs):
        rate, expected = workload.tactus()
        ours.append(rate)
        for rates, peer in zip(theirs, peers, strict=True):
            rate, results = workload.peer(workload.rows, *peer)
            if not np.allclose(results, expected, rtol=0, atol=TOLERANCE):
                sys.exit(f"{peer[0]} differs by {np.abs(results - expected).max()}")
            rates.append(rate)
    ratios = [statistics.median(ours) / statistics.median(rates) for rates in theirs]
    cells = [f"{spread(r)}, **{ratio:.2f}×**" for r, ratio in zip(theirs, ratios, strict=True)]
    return [spread(ours), *cells]


def main():
    workloads = {each.__name__: each for each in (sentences, paragraphs, pairs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/ and glue/")
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=list(workloads))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    prepare_peers()

    print_heads(["Rows/s", "Tactus", "ONNX Runtime", "sentence-transformers"])
    for name in arguments.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            workload = Workload(*workloads[name](arguments.data), Path(scratch))
            print_row([name, *race(workload, arguments.runs)])


if __name__ == "__main__":
    main()
