"""Checks that TensorBoard reads from a run that went back to a checkpoint what metrics.jsonl has.

It also records TensorBoard's own bytes for a few events, for tensorboard_logger_test.cpp.

Usage: ./run composer tests/parity/check_tensorboard.py
"""

import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = [
    "data.train.files=" + str(ROOT / "docs" / "*.md"),
    "train.max_duration=20ba",
    "train.eval_interval=5ba",
    "callbacks.checkpoint_saver.interval=5ba",
    "callbacks.checkpoint_saver.keep=",
    "callbacks.tensorboard.enabled=true",
    "callbacks.speed_monitor.interval=5ba",
]
COORDINATES = {"kind", "epoch", "batch", "sample", "token", "seconds", "evaluator", "count"}


def write_golden():
    values = [Summary.Value(tag="a/é", simple_value=-2.5), Summary.Value(tag="b", simple_value=0)]
    with (ROOT / "tests/parity/golden/composer/events.tfrecord").open("wb") as file:
        writer = RecordWriter(file)
        for event in (
            Event(wall_time=1.5, file_version="brain.Event:2"),
            Event(wall_time=2.5, step=1, session_log=SessionLog(status=SessionLog.START)),
            Event(wall_time=3.5, step=5_000_000_000, summary=Summary(value=values)),
        ):
            writer.write(event.SerializeToString())


def train(run, *more):
    flags = [word for each in (*SETTINGS, f"run.dir={run}", *more) for word in ("--set", each)]
    command = [ROOT / "build/bin/tactus", "train", ROOT / "recipes/bert/tiny.toml", *flags]
    subprocess.run(command, check=True, capture_output=True)


def logged_scalars(run):
    scalars = defaultdict(list)
    for line in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
        for key in line.keys() - COORDINATES:
            tag = key if "/" in key else f"{line.get('evaluator', 'train')}/{key}"
            scalars[tag].append((line["batch"], numpy.float32(line[key])))
    return scalars


def main():
    write_golden()
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        train(run)
        train(run, "run.resume=checkpoint-10", "optimizer.lr=1e-4")
        board = EventAccumulator(str(run / "tensorboard")).Reload()
        tags = board.Tags()["scalars"]
        read = {tag: [(each.step, each.value) for each in board.Scalars(tag)] for tag in tags}
        assert read == logged_scalars(run), read
        assert len(read["train/loss"]) == 20
    print(f"TensorBoard read {sum(map(len, read.values()))} values of {len(read)} tags as logged")


if __name__ == "__main__":
    main()
