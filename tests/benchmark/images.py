"""Times training from JPEG files beside PyTorch, torch.compile and Lightning, and prints a table.

The files are CIFAR-10's, enlarged to the size and the bytes of ImageNet's. Both sides decode, take
a random resized crop of 224 pixels, flip, normalise, and step AdamW in fp32.

Usage: ./run vision tests/benchmark/images.py DATA [--workloads NAME…]
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from processes import KEEP_MEMORY, ONEDNN, Measurement, run
from turns import WARM_UP, main
from workload import HERE, TACTUS, read_metrics

LIBRARIES = {"MKL": KEEP_MEMORY, "oneDNN": KEEP_MEMORY | ONEDNN}
MOST_STEPS, FILES_OF_A_CLASS = 6, 32
Peer = dict[str, str]


def write_photos(archive: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    with tarfile.open(archive) as tar:
        for member in tar:
            path = Path(member.name)
            file = tar.extractfile(member)
            if file is None or path.parts[0] != "test" or int(path.stem) >= FILES_OF_A_CLASS:
                continue
            smooth = np.asarray(Image.open(io.BytesIO(file.read())).resize((500, 375)))
            grainy = (smooth + random.normal(0, 12, (375, 500, 1))).clip(0, 255).astype(np.uint8)
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(grainy).save(folder / path.parent.name / path.name, quality=92)


class PeerProcess:
    """It waits between its turns, so that it imports and compiles only once."""

    def __init__(self, task: dict[str, Any], settings: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, HERE / "image_peer.py", json.dumps(task)],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        weakref.finalize(self, self.process.communicate)

    def train(self, **request: int) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit("a peer failed"))


class Training:
    flops_per_token = baseline = None

    def __init__(self, data: Path, scratch: Path, model: dict[str, Any], batch_size: int) -> None:
        self.scratch, self.model, self.batch_size = scratch, model, batch_size
        self.folder = scratch / "photos"
        write_photos(data / "images/cifar-10-part.tar.gz", self.folder)
        self.peers: dict[tuple[str, str], PeerProcess] = {}

    def candidates(self, best: Any) -> Any:
        """The better library and the best loader for the plain loop, then the others with those."""
        yield from ({"mode": "eager", "library": each, "loader": "0 workers"} for each in LIBRARIES)
        yield from (best() | {"loader": each} for each in ("1 worker", "2 workers"))
        yield best() | {"mode": "compiled"}
        yield best() | {"mode": "Lightning"}

    def measure(self, peer: Peer | None, steps: int) -> Measurement:
        steps = min(steps, MOST_STEPS)
        metrics, memory = self.run_peer(peer, steps) if peer else self.run_tactus(steps)
        first, last = metrics[WARM_UP - 1], metrics[-1]
        if last["sample"] - first["sample"] != steps * self.batch_size or not last["loss"] < 10:
            sys.exit(f"{peer or 'Tactus'} did other work: {metrics}")
        return Measurement(steps * self.batch_size / (last["seconds"] - first["seconds"]), memory)

    def run_peer(self, peer: Peer, steps: int) -> tuple[Any, float]:
        mode, library = key = peer["mode"], peer["library"]
        if key not in self.peers:
            task = {"folder": str(self.folder), "shape": self.model, "mode": mode}
            task["batch_size"] = self.batch_size
            self.peers[key] = PeerProcess(task, LIBRARIES[library])
        workers = int(peer["loader"].split()[0])
        answer = self.peers[key].train(steps=WARM_UP + steps, workers=workers)
        return answer["metrics"], answer["mebibytes"]

    def run_tactus(self, steps: int) -> tuple[Any, float]:
        out = tempfile.mkdtemp(dir=self.scratch)
        settings = [f"model.{key}={json.dumps(value)}" for key, value in self.model.items()]
        settings += [f"run.dir={out}", f"train.max_duration={WARM_UP + steps}ba"]
        settings += [f"train.batch_size={self.batch_size}", f"data.train.files={self.folder}"]
        settings += [f"data.train.cache={self.scratch}"]
        flags = [f"--set={each}" for each in settings]
        _, memory = run([TACTUS, "train", HERE / "images.toml", *flags])
        return read_metrics(out), memory


def vit(width: int) -> dict[str, Any]:
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": 12}
    return {"family": "vit", "num_attention_heads": width // 64, **sizes}


def resnet(layer_type: str, depths: list[int], width: int) -> dict[str, Any]:
    widths = [width << stage for stage in range(4)]
    return {"family": "resnet", "layer_type": layer_type, "depths": depths, "hidden_sizes": widths}


WORKLOADS = {
    "vit-tiny": (Training, vit(192), 16),
    "vit-small": (Training, vit(384), 16),
    "vit-base": (Training, vit(768), 8),
    "resnet-18": (Training, resnet("basic", [2, 2, 2, 2], 64), 16),
    "resnet-50": (Training, resnet("bottleneck", [3, 4, 6, 3], 256), 16),
}

if __name__ == "__main__":
    main(__doc__, WORKLOADS, default=["vit-tiny", "resnet-18"], unit="Images")
