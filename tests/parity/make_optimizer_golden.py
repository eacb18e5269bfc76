"""Records what others' optimizers, clipping and weight averages do, for optimizer_parity_test.cpp.

Usage: ./run composer tests/parity/make_optimizer_golden.py
"""

from pathlib import Path

import torch
from composer.algorithms.gradient_clipping import apply_gradient_clipping
from composer.optim import DecoupledAdamW
from safetensors.torch import save_file
from timm.optim import Lamb
from torch.optim import SGD, Adam, AdamW
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

FILE = Path(__file__).parent / "golden" / "composer" / "optimizers.safetensors"
SHAPES = {"first.weight": (5, 7), "first.bias": (5,), "second.weight": (3, 5)}
STEPS, LR, GROUP_LR, DECAY, GROUP_DECAY, SCALE = 12, 0.02, 0.05, 0.1, 0.03, 0.7
MOMENTS = {"betas": (0.8, 0.95), "eps": 1e-3}


class UncorrectedAdam(Adam):
    """PyTorch's Adam, told that so many steps have passed that it corrects nothing."""

    def step(self):
        for group in self.param_groups:
            for each in group["params"]:
                zeros = {name: torch.zeros_like(each) for name in ("exp_avg", "exp_avg_sq")}
                self.state[each] = self.state[each] or {"step": torch.tensor(1e6), **zeros}
        super().step()


OPTIMIZERS = {
    "adamw": lambda groups: AdamW(groups, **MOMENTS),
    "adam": lambda groups: Adam(groups, **MOMENTS),
    "uncorrected_adam": lambda groups: UncorrectedAdam(groups, **MOMENTS),
    "decoupled_adamw": lambda groups: DecoupledAdamW(groups, **MOMENTS),
    "lamb": lambda groups: Lamb(groups, max_grad_norm=None, **MOMENTS),
    "sgd": lambda groups: SGD(groups, momentum=0.8),
    "nesterov": lambda groups: SGD(groups, momentum=0.8, nesterov=True),
}


def make_model(start):
    model = torch.nn.Module()
    model.first, model.second = torch.nn.Linear(7, 5), torch.nn.Linear(5, 3, bias=False)
    model.load_state_dict(start)
    return model


def train(make_optimizer, start, gradients, before_step=None, after_step=None):
    model = make_model(start)
    optimizer = make_optimizer(
        [
            {"params": [model.first.weight], "lr": LR, "weight_decay": DECAY},
            {"params": [model.first.bias], "lr": LR, "weight_decay": 0},
            {"params": [model.second.weight], "lr": GROUP_LR, "weight_decay": GROUP_DECAY},
        ]
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / STEPS)
    for step in range(STEPS):
        for name, parameter in model.named_parameters():
            parameter.grad = SCALE * gradients[name][step]
        if before_step:
            before_step(model)
        optimizer.step()
        schedule.step()
        if after_step:
            after_step(model, step + 1)
    return model


def main():
    torch.manual_seed(0)
    start = {name: torch.randn(shape) for name, shape in SHAPES.items()}
    # Rows of different sizes, so that clipping acts on some only.
    gradients = {
        name: torch.randn(STEPS, *shape) * torch.rand(STEPS, shape[0], *[1] * (len(shape) - 1))
        for name, shape in SHAPES.items()
    }
    results = {"start": start, "gradients": gradients}
    for name, make_optimizer in OPTIMIZERS.items():
        results[name] = train(make_optimizer, start, gradients).state_dict()

    for method, limit in {"norm": 2.5, "value": 0.4, "adaptive": 0.3}.items():

        def clip(model, method=method, limit=limit):
            apply_gradient_clipping(model, method, limit, fsdp_enabled=False)

        results[f"clip_{method}"] = train(OPTIMIZERS["sgd"], start, gradients, clip).state_dict()

    # From batch 4 on, every second one; a half-life of 3 batches.
    for name, rule in {"ema": get_ema_multi_avg_fn(2 ** (-2 / 3)), "swa": None}.items():
        average = AveragedModel(make_model(start), multi_avg_fn=rule)

        def update(model, batch, average=average):
            if batch >= 4 and batch % 2 == 0:
                average.update_parameters(model)

        train(OPTIMIZERS["sgd"], start, gradients, after_step=update)
        results[name] = average.module.state_dict()

    flat = {f"{case}/{name}": each[name] for case, each in results.items() for name in SHAPES}
    save_file(flat, FILE)


if __name__ == "__main__":
    main()
