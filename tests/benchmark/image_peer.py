"""Does the work of images.py with PyTorch, once for each line of its input.

Usage: image_peer.py SETTINGS_JSON
"""

import itertools
import json
import logging
import resource
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torch.nn.functional import cross_entropy
from torchvision.models import resnet
from torchvision.transforms import v2

CLASSES = 10
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406])
SCALE = 1 / (255 * torch.tensor([0.229, 0.224, 0.225]))
Report = Callable[[torch.Tensor], None]


def decode(path: str) -> torch.Tensor:
    return torchvision.io.decode_image(path, mode="RGB")


def collate(samples: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Workers hand over bytes, with the channels last."""
    images, labels = zip(*samples, strict=True)
    return torch.stack([each.permute(1, 2, 0) for each in images]), torch.tensor(labels)


def model_of(shape: dict[str, Any], is_compiled: bool) -> torch.nn.Module:
    sizes = {key: value for key, value in shape.items() if key != "family"}
    if shape["family"] == "resnet":
        block = resnet.BasicBlock if sizes["layer_type"] == "basic" else resnet.Bottleneck
        model = resnet.ResNet(block, sizes["depths"], CLASSES)
        compiled = [model]
    else:
        import transformers as hf

        model = hf.ViTForImageClassification(hf.ViTConfig(**sizes, num_labels=CLASSES))
        # The layers share one compiled graph.
        layer = hf.modeling_layers.GradientCheckpointingLayer
        compiled = [each for each in model.modules() if isinstance(each, layer)]
    model.to(memory_format=torch.channels_last)
    for each in compiled if is_compiled else []:
        each.compile()
    return model.train()


def loss_of(model: torch.nn.Module, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
    images, labels = batch
    outputs = model(images.float().sub_(MEAN).mul_(SCALE).permute(0, 3, 1, 2))
    return cross_entropy(getattr(outputs, "logits", outputs), labels)


def optimizer_of(model: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)


def plain_loop(model: torch.nn.Module, loader: Any, steps: int, report: Report) -> None:
    optimizer = optimizer_of(model)
    for batch in itertools.islice(loader, steps):
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        report(loss)


def lightning_loop(model: torch.nn.Module, loader: Any, steps: int, report: Report) -> None:
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def training_step(self, batch: Any) -> torch.Tensor:
            return loss_of(self.model, batch)

        def on_train_batch_end(self, outputs: Any, *_: Any) -> None:
            report(outputs["loss"])

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return optimizer_of(self.model)

    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    lightning.Trainer(accelerator="cpu", max_steps=steps, barebones=True).fit(Module(), loader)


def train(model: torch.nn.Module, task: dict[str, Any], steps: int, workers: int) -> list[Any]:
    augment = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    data = torchvision.datasets.ImageFolder(task["folder"], augment, loader=decode)
    size = task["batch_size"]
    loader = torch.utils.data.DataLoader(
        data, size, shuffle=True, num_workers=workers, collate_fn=collate, drop_last=True
    )
    metrics: list[Any] = []

    def report(loss: torch.Tensor) -> None:
        samples = size * (len(metrics) + 1)
        metrics.append({"sample": samples, "seconds": time.perf_counter(), "loss": loss.item()})

    (lightning_loop if task["mode"] == "Lightning" else plain_loop)(model, loader, steps, report)
    return metrics


def main() -> None:
    task = json.loads(sys.argv[1])
    model = model_of(task["shape"], task["mode"] == "compiled")
    for line in sys.stdin:
        metrics = train(model, task, **json.loads(line))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"metrics": metrics, "mebibytes": peak}), flush=True)


if __name__ == "__main__":
    main()
