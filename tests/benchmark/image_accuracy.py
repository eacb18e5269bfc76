"""Trains recipes/images/resnet_small.toml, and the same in PyTorch, and prints their accuracies.

It fails if Tactus's mean is more than two points below PyTorch's.

Usage: ./run vision tests/benchmark/image_accuracy.py IMAGES [--seeds N] [--steps N]
"""

import argparse
import itertools
import json
import statistics
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

import tomllib
import torch
import torchvision
import transformers as hf
from processes import run
from tables import print_heads, print_row
from torch.nn.functional import cross_entropy
from torchvision.transforms import v2
from workload import ROOT, TACTUS, read_metrics

RECIPE = ROOT / "recipes/images/resnet_small.toml"
Split = tuple[torch.Tensor, torch.Tensor]


def tactus_accuracy(images: Path, out: Path, seed: int, steps: int) -> float:
    settings = [f"run.dir={out}", f"run.seed={seed}", f"train.max_duration={steps}ba"]
    run([TACTUS, "train", RECIPE, *(f"--set={each}" for each in settings)], {"IMAGES": str(images)})
    return float([line for line in read_metrics(out) if "accuracy" in line][-1]["accuracy"])


def read_split(folder: Path) -> Split:
    data = torchvision.datasets.ImageFolder(folder, v2.PILToTensor())
    images, labels = zip(*data, strict=True)
    return torch.stack(images), torch.tensor(labels)


def optimizer_of(model: torch.nn.Module, recipe: Any, steps: int) -> tuple[Any, Any]:
    """Norms and biases do not decay."""
    settings = recipe["optimizer"]
    groups = [
        {"params": [each for each in model.parameters() if each.dim() > 1]},
        {"params": [each for each in model.parameters() if each.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(
        groups, lr=settings["lr"], weight_decay=settings["weight_decay"], fused=True
    )
    warmup = int(steps * float(recipe["scheduler"]["warmup"].removesuffix("dur")))
    return optimizer, hf.get_cosine_schedule_with_warmup(optimizer, warmup, steps)


def pytorch_accuracy(
    files: Path, recipe: Any, train: Split, test: Split, seed: int, steps: int
) -> float:
    """The model's shape and its normalisation are those that Tactus wrote to `files`."""
    torch.manual_seed(seed)
    model = hf.ResNetForImageClassification(hf.ResNetConfig.from_pretrained(files))
    model.to(memory_format=torch.channels_last).train()
    processor = json.loads((files / "preprocessor_config.json").read_text())
    normalize = v2.Normalize(processor["image_mean"], processor["image_std"])
    augment = v2.Compose([v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip()])

    def logits_of(images: torch.Tensor) -> Any:
        return model(normalize(images / 255).contiguous(memory_format=torch.channels_last)).logits

    optimizer, schedule = optimizer_of(model, recipe, steps)
    images, labels = train
    size, smoothing = recipe["train"]["batch_size"], recipe["algorithms"][0]["smoothing"]
    epochs = (torch.randperm(len(labels)).split(size) for _ in itertools.count())
    batches = (batch for epoch in epochs for batch in epoch if len(batch) == size)
    for batch in itertools.islice(batches, steps):
        logits = logits_of(torch.stack([augment(each) for each in images[batch]]))
        cross_entropy(logits, labels[batch], label_smoothing=smoothing).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    model.eval()
    with torch.no_grad():
        guesses = torch.cat([logits_of(part).argmax(1) for part in test[0].split(size)])
    return float((guesses == test[1]).float().mean())


def folder_of(images: Path, scratch: Path) -> Path:
    if images.is_dir():
        return images
    with tarfile.open(images) as archive:
        archive.extractall(scratch / "images", filter="data")
    return scratch / "images"


def compare(images: Path, scratch: Path, recipe: Any, seeds: int, steps: int) -> float:
    """Returns by how many points Tactus is ahead."""
    if images.is_dir() and not (images / "train").exists():
        (images,) = images.glob("*.tar*")
    folder = folder_of(images, scratch)
    train, test = read_split(folder / "train"), read_split(folder / "test")
    print_heads(["Seed", "Tactus, %", "Seconds", "PyTorch, %", "Seconds"])
    rows = []
    for seed in range(1, seeds + 1):
        out, start = scratch / f"run{seed}", time.perf_counter()
        ours = tactus_accuracy(images, out, seed, steps)
        middle = time.perf_counter()
        theirs = pytorch_accuracy(out / "checkpoints/latest", recipe, train, test, seed, steps)
        rows.append([100 * ours, middle - start, 100 * theirs, time.perf_counter() - middle])
        print_row([str(seed), *(f"{each:.1f}" for each in rows[-1])])
    means = [statistics.mean(column) for column in zip(*rows, strict=True)]
    print_row(["Mean", *(f"{each:.1f}" for each in means)])
    return means[0] - means[2]


def main() -> None:
    recipe = tomllib.loads(RECIPE.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="train/ and test/, a tar of them, or its folder")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=recipe["train"]["max_duration"][:-2])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lead = compare(given.images.resolve(), Path(scratch), recipe, given.seeds, given.steps)
    if lead < -2:
        sys.exit(f"Tactus is {-lead:.1f} points behind")


if __name__ == "__main__":
    main()
