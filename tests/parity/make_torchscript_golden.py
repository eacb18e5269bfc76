"""Saves small TorchScript modules, and what PyTorch makes of them, for torchscript_test.cpp.

Usage: ./run peer tests/parity/make_torchscript_golden.py
"""

import copy
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).parent / "golden" / "torchscript"
ROWS, BATCH = 24, 8


class Tied(nn.Module):
    """It has a norm, a tied weight, a buffer that it assigns to, and a loss of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(3, 3)
        self.norm = nn.BatchNorm1d(3)
        self.last = nn.Linear(3, 3)
        self.last.weight = self.first.weight
        self.register_buffer("scale", torch.ones(3))

    def forward(self, x: Tensor, shift: Tensor) -> Tensor:
        hidden = self.norm(self.first(x).tanh()) * self.scale
        if self.training:
            self.scale = 0.9 * self.scale + 0.1 * hidden.detach().abs().mean(0)
        return self.last(hidden) + shift

    @torch.jit.export
    def loss(self, output: Tensor, target: Tensor, x: Tensor) -> Tensor:
        return functional.cross_entropy(output, target) + (output - x).square().mean()


class Game(nn.Module):
    """Two players, of whom one chases the other."""

    def __init__(self) -> None:
        super().__init__()
        self.hunter = nn.Linear(3, 1)
        self.prey = nn.Linear(3, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.hunter(x), self.prey(x)

    @torch.jit.export
    def loss(self, places: tuple[Tensor, Tensor], turn: str) -> Tensor:
        distances = (places[0] - places[1]).square().squeeze(1)
        return distances if turn == "hunter" else -distances


class Counter(nn.Linear):
    def __init__(self) -> None:
        super().__init__(3, 3)
        self.calls = 0

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        return functional.linear(x, self.weight) / self.calls


class Historian(nn.Linear):
    def __init__(self) -> None:
        super().__init__(3, 3)
        self.sizes = [0]

    def forward(self, x: Tensor) -> Tensor:
        self.sizes.append(len(x))
        return functional.linear(x, self.weight) / sum(self.sizes)


def save(module: torch.jit.ScriptModule, name: str) -> None:
    """Without the debugging records, which have this machine's paths."""
    whole = io.BytesIO()
    torch.jit.save(module, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(FOLDER / f"{name}.pt", "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(entry.filename), source.read(entry))


def trained(
    start: nn.Module, data: dict[str, Tensor], loss: Callable[[Tensor, dict[str, Tensor]], Tensor]
) -> dict[str, Tensor]:
    module = copy.deepcopy(start)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1, momentum=0.9)
    for first in [*range(0, ROWS, BATCH)] * 2:
        batch = {name: rows[first : first + BATCH] for name, rows in data.items()}
        optimizer.zero_grad()
        loss(module(batch["x"], batch["shift"]), batch).backward()
        optimizer.step()
    weights = dict(module.named_parameters()) | dict(module.named_buffers())
    return weights | {"logits": module.eval()(data["x"], data["shift"])}


def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    data = {name: torch.randn(ROWS, 3) for name in ("x", "shift")}
    data |= {"labels": torch.randint(3, (ROWS,)), "shares": torch.randn(ROWS, 3).softmax(1)}
    save_file(data, FOLDER / "data.safetensors")

    tied = Tied()
    save(torch.jit.script(tied), "tied")
    losses: dict[str, Callable[[Tensor, dict[str, Tensor]], Tensor]] = {
        "module-labels": lambda y, batch: tied.loss(y, batch["labels"], batch["x"]),
        "cross_entropy-labels": lambda y, batch: functional.cross_entropy(y, batch["labels"]),
        "cross_entropy-shares": lambda y, batch: functional.cross_entropy(y, batch["shares"]),
        "binary_cross_entropy-shares": lambda y, batch: nn.BCEWithLogitsLoss()(y, batch["shares"]),
        "mse-shares": lambda y, batch: functional.mse_loss(y, batch["shares"]),
        "l1-shares": lambda y, batch: functional.l1_loss(y, batch["shares"]),
    }
    expected = {
        f"{case}/{name}": tensor.detach().contiguous()
        for case, loss in losses.items()
        for name, tensor in trained(tied, data, loss).items()
    }
    save_file(expected, FOLDER / "expected.safetensors")

    convolutional = nn.Sequential(
        nn.Conv2d(3, 4, 3),
        nn.BatchNorm2d(4),
        nn.Dropout(0.2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 3),
    )
    pixels = torch.randn(2, 3, 8, 8)
    save(torch.jit.script(convolutional), "convolutional")
    save(torch.jit.trace(convolutional.eval(), pixels), "traced_norm")
    save(torch.jit.freeze(torch.jit.script(convolutional)), "frozen")
    for name, rate in {"traced_dropout": 0.2, "traced_plain": 0.0}.items():
        layers = nn.Sequential(nn.Linear(3, 3), nn.Dropout(rate))
        save(torch.jit.trace(layers, data["x"], check_trace=False), name)
    save(torch.jit.script(Counter()), "counter")
    save(torch.jit.script(Game()), "game")
    save(torch.jit.script(Historian()), "historian")


if __name__ == "__main__":
    main()
