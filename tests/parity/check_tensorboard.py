"""Checks that TensorBoard reads from a run that went back to a checkpoint what metrics.jsonl has.

It also records TensorBoard's own bytes for a few events, for the tests in tests/callbacks.

Usage: ./run composer tests/parity/check_tensorboard.py
"""

import io
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.summary.writer.record_writer import RecordWriter

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = [
    "data.train.files=" + str(ROOT / "docs/guides/*.md"),
    "train.max_duration=20ba",
    "train.eval_interval=5ba",
    "callbacks.checkpoint_saver.interval=5ba",
    "callbacks.checkpoint_saver.keep=all",
    "callbacks.tensorboard.enabled=true",
    "callbacks.painter.enabled=true",
    "callbacks.speed_monitor.interval=5ba",
]
COORDINATES = {"kind", "epoch", "batch", "sample", "token", "seconds", "evaluator", "count"}


def write_events(name, *events):
    with (ROOT / "tests/parity/golden/composer" / name).open("wb") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())


def write_golden():
    values = [Summary.Value(tag="a/é", simple_value=-2.5), Summary.Value(tag="b", simple_value=0)]
    write_events(
        "events.tfrecord",
        Event(wall_time=1.5, file_version="brain.Event:2"),
        Event(wall_time=2.5, step=1, session_log=SessionLog(status=SessionLog.START)),
        Event(wall_time=3.5, step=5_000_000_000, summary=Summary(value=values)),
    )
    image = Summary.Image(height=2, width=300, colorspace=3, encoded_image_string=b"png")
    bins = HistogramProto(
        min=1, max=5, num=3, sum=8, sum_squares=30, bucket_limit=[3, 5], bucket=[2, 1]
    )
    write_events(
        "attachments.tfrecord",
        Event(wall_time=1.5, step=2, summary=Summary(value=[Summary.Value(tag="a", image=image)])),
        Event(wall_time=2.5, step=3, summary=Summary(value=[Summary.Value(tag="b", histo=bins)])),
    )


def train(run, *more):
    flags = [word for each in (*SETTINGS, f"run.dir={run}", *more) for word in ("--set", each)]
    command = [ROOT / "build/bin/sabotaged", "train", ROOT / "recipes/bert/tiny.toml", *flags]
    subprocess.run(command, check=True, capture_output=True)


def logged_scalars(run):
    scalars = defaultdict(list)
    for line in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
        for key in line.keys() - COORDINATES - {"picture", "spread"}:
            tag = key if "/" in key else f"{line.get('evaluator', 'train')}/{key}"
            scalars[tag].append((line["batch"], numpy.float32(line[key])))
    return scalars


def check_attachments(board):
    steps = [5, 10, 15, 20]
    for step, event in zip(steps, board.Images("eval/picture"), strict=True):
        pixels = numpy.array(Image.open(io.BytesIO(event.encoded_image_string)))
        assert (event.step, event.height, event.width) == (step, 2, 4)
        assert pixels.transpose(2, 0, 1).ravel().tolist() == list(range(step, step + 24))
    for step, event in zip(steps, board.Histograms("eval/spread"), strict=True):
        bins = event.histogram_value
        assert (event.step, bins.min, bins.num, bins.bucket) == (step, step, 24, [12, 12])
        assert bins.bucket_limit == [step + 11.5, step + 23]


def main():
    subprocess.run(
        [ROOT / "run", "build", "sabotaged"], env=os.environ | {"TACTUS_CUDA": "0"}, check=True
    )
    write_golden()
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        train(run)
        train(run, "run.resume=checkpoint-10", "optimizer.lr=1e-4")
        board = EventAccumulator(str(run / "tensorboard"), {"histograms": 0, "images": 0}).Reload()
        tags = board.Tags()["scalars"]
        read = {tag: [(each.step, each.value) for each in board.Scalars(tag)] for tag in tags}
        assert read == logged_scalars(run), read
        assert len(read["train/loss"]) == 20
        check_attachments(board)
    print(f"TensorBoard read {sum(map(len, read.values()))} values of {len(read)} tags as logged")
    print("It read the images and the histograms too")


if __name__ == "__main__":
    main()
