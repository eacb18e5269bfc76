"""Records what torch.optim.Muon and AdamW do together, for optimizer_parity_test.cpp.

Usage: ./run peer tests/parity/make_muon_golden.py
"""

from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import save_file

FILE = Path(__file__).parent / "golden" / "muon.safetensors"
MATRICES = {"wide.weight": (5, 9), "second.weight": (11, 4)}
SHAPES = MATRICES | {"embeddings.weight": (6, 5), "wide.bias": (5,)}
STEPS, SCALE = 12, 0.7
RATES = {"lr": 0.02, "weight_decay": 0.1}


def train(start, gradients, **settings):
    weights = {name: each.clone() for name, each in start.items()}
    matrices = [
        {"params": [weights["wide.weight"]]},
        {"params": [weights["second.weight"]], "lr": 0.05, "weight_decay": 0.03},
    ]
    others = [
        {"params": [weights["embeddings.weight"]]},
        {"params": [weights["wide.bias"]], "weight_decay": 0},
    ]
    optimizers = [
        torch.optim.Muon(matrices, **RATES, **settings),
        torch.optim.AdamW(others, **RATES, betas=(0.8, 0.95), eps=1e-3),
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0, STEPS) for each in optimizers]
    for step in range(STEPS):
        for name, weight in weights.items():
            weight.grad = SCALE * gradients[name][step]
        for each in optimizers + schedules:
            each.step()
    return weights


def main():
    torch.manual_seed(0)
    start = {name: torch.randn(shape) for name, shape in SHAPES.items()}
    gradients = {name: torch.randn(STEPS, *shape) for name, shape in SHAPES.items()}
    results = {"start": start, "gradients": gradients}
    results["muon"] = train(start, gradients, adjust_lr_fn="match_rms_adamw")
    # In bf16, rounding would hide a small mistake.
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        results["muon_fp32"] = train(start, gradients, adjust_lr_fn="match_rms_adamw")
        results["muon_original"] = train(start, gradients, nesterov=False)
    flat = {f"{case}/{name}": each[name] for case, each in results.items() for name in SHAPES}
    save_file(flat, FILE)


if __name__ == "__main__":
    main()
