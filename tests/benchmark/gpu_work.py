"""The GPU's workloads, and how Tactus is run on a GPU."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from workload import HERE, MODELS, SIZE_KEYS, read_metrics

Rows = list[dict[str, Any]]
WARM_UP_STEPS = 10
MASKED_SHARE = 0.15
VOCAB_SIZE = 30522
run_numbers = count()


class Workload(NamedTuple):
    sizes: tuple[int, int, int, int]
    layout: str
    length: int
    batch_size: int
    steps: int

    def is_small(self) -> bool:
        """Whether the host bounds it, so that CUDA graphs are of use."""
        return self.batch_size * self.length < 10_000

    def config(self) -> dict[str, int]:
        return dict(zip(SIZE_KEYS, self.sizes, strict=True))

    def assignments(self) -> list[str]:
        return [
            *(f"model.{key}={size}" for key, size in self.config().items()),
            f"data.train.layout={self.layout}",
            f"data.train.max_length={self.length}",
            f"train.batch_size={self.batch_size}",
            f"train.max_duration={self.steps}ba",
        ]

    def flops_per_token(self) -> float:
        """On full windows, as speed_monitor counts them."""
        layers, hidden, _, inner = self.sizes
        layer = 4 * hidden**2 + 2 * hidden * inner + 2 * hidden * self.length
        return 6 * (layers * layer + MASKED_SHARE * hidden * (hidden + VOCAB_SIZE))


WORKLOADS = {
    "base, 64 windows of 512": Workload(MODELS["base"], "windows", 512, 64, 40),
    "base, 256 lines": Workload(MODELS["base"], "lines", 128, 256, 50),
    "base, 32 lines": Workload(MODELS["base"], "lines", 128, 32, 110),
    "mini, 32 lines": Workload(MODELS["mini"], "lines", 128, 32, 210),
}
# With fewer samples, a batch may have no masked token, and so no loss.
TOY = Workload((1, 32, 2, 64), "lines", 16, 8, 14)
REHEARSAL = {"toy, windows": TOY._replace(layout="windows"), "toy, lines": TOY}


class Failure(Exception):
    """Something that must hold did not."""


@dataclass
class Training:
    """A run of Tactus that has been started."""

    process: subprocess.Popen[bytes]
    folder: Path
    console: Path

    def finish(self, kind: str = "train") -> Rows:
        """Its records of one kind. A route that fell back is a failure."""
        try:
            status = self.process.wait(timeout=540)
        except subprocess.TimeoutExpired:
            self.process.kill()
            status = self.process.wait()
        output = self.console.read_text()
        if status != 0 or "going on with a slower one" in output:
            raise Failure(f"{self.folder.name} ended with status {status}:\n{output[-1500:]}")
        return [row for row in read_metrics(self.folder) if row["kind"] == kind]


@dataclass
class Machine:
    program: Path
    data: Path
    device: str
    scratch: Path

    @property
    def text(self) -> Path:
        return self.data / "wikitext-2/wiki.test.raw"

    @property
    def vocab(self) -> Path:
        return self.data / "vocab/bert-base-uncased-vocab.txt"

    def start(
        self,
        name: str,
        *assignments: str,
        recipe: Path = HERE / "gpu.toml",
        environment: dict[str, str] | None = None,
    ) -> Training:
        """A name that was used before resumes that run."""
        folder = self.scratch / name
        variables = {"TACTUS_DATA": str(self.data), "GLUE_DIR": str(self.data / "glue")} | (
            environment or {}
        )
        console = self.scratch / f"{name} {variables.get('RANK', 0)}.log"
        settings = (f"run.dir={folder}", f"run.device={self.device}", *assignments)
        command = [str(self.program), "train", str(recipe), *(f"--set={each}" for each in settings)]
        with console.open("w") as output:
            process = subprocess.Popen(
                command, env=os.environ | variables, stdout=output, stderr=output
            )
        return Training(process, folder, console)


class Race(NamedTuple):
    """One piece of work, as each program does it."""

    # A script of this folder that serves as gpu_serving.py says, and its arguments.
    peer: list[str]
    # Each gives the tokens a second of one way to run Tactus.
    runners: dict[str, Callable[[], float]]
    flops_per_token: float | None = None
    fills_gpu: bool = False


def tokens_per_second(machine: Machine, recipe: Path, warm_up: int, *assignments: str) -> float:
    """Real ones, after so many steps."""
    settings = [
        "train.drop_last=true",
        "optimizer.lr=1e-4",
        "callbacks.checkpoint_saver.enabled=false",
        "log.level=warning",
    ]
    name = f"race {next(run_numbers)}"
    rows = machine.start(name, *settings, *assignments, recipe=recipe).finish()
    first, last = rows[warm_up - 1], rows[-1]
    if any(row["loss"] is None for row in rows):
        raise Failure("Tactus diverged")
    return float((last["token"] - first["token"]) / (last["seconds"] - first["seconds"]))
