"""Records what PyTorch's ReduceLROnPlateau does, for learning_rate_test.cpp.

Usage: ./run peer tests/callbacks/make_golden.py
"""

import json
import math
import random
from pathlib import Path
from typing import Any

import torch

CASES: list[dict[str, Any]] = [
    {},
    {"patience": 0},
    {"patience": 2, "factor": 0.5, "cooldown": 3, "min_lr": 0.004},
    {"patience": 1, "factor": 0.7, "threshold": 0.05},
    {"patience": 1, "factor": 0.7, "threshold": 0.05, "threshold_mode": "abs"},
    {"patience": 3, "factor": 0.3, "threshold": 0.01, "mode": "max"},
]


def case_of(options: dict[str, Any], chance: random.Random) -> dict[str, Any]:
    sign = -1 if options.get("mode") == "max" else 1
    scores = [round(4 + sign * 3 * math.exp(-i / 6) + chance.gauss(0, 0.05), 2) for i in range(60)]
    scores[0] = scores[9] = math.nan
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **options)
    rates = []
    for score in scores:
        rates.append(float(f"{optimizer.param_groups[0]['lr']:.13g}"))
        scheduler.step(score)
    readings = [None if math.isnan(score) else score for score in scores]
    return {"options": options, "scores": readings, "rates": rates}


if __name__ == "__main__":
    chance = random.Random(0)
    lines = ",\n".join(json.dumps(case_of(options, chance)) for options in CASES)
    Path(__file__).with_name("plateau_golden.json").write_text(f"[{lines}]\n")
