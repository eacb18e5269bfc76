"""Converts what is too large for a fixture, and compares the result with its writer's own reading.

It prints the peak memory of each conversion. DATA is a folder with deepspeed-zero3/.

Usage: ./run writers tests/foreign/check_real_sizes.py DATA
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["DS_ACCELERATOR"] = "cpu"

import torch
from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint
from safetensors import safe_open
from transformers import BertConfig, BertForPreTraining

ROOT = Path(__file__).resolve().parents[2]
TACTUS = ROOT / "build/bin/tactus"
PEAK_MEMORY = ROOT / "tests/benchmark/peak_memory.py"


def check(name, source, expected):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, PEAK_MEMORY, TACTUS, "convert", source, out]
        peak = int(subprocess.check_output(command).splitlines()[-1]) / 2**10
        with safe_open(f"{out}/model.safetensors", "pt") as converted:
            assert set(converted.keys()) == set(expected)
            for key, tensor in expected.items():
                assert torch.equal(converted.get_tensor(key), tensor), key
    size = sum(tensor.nbytes for tensor in expected.values()) / 2**20
    print(f"{name}: equal; {size:,.0f} MiB of weights, a peak of {peak:,.0f} MiB", flush=True)


def check_zero(folder):
    check("ZeRO 3", folder, get_fp32_state_dict_from_zero_checkpoint(str(folder)))


def check_bert_base(folder):
    model = BertForPreTraining(BertConfig())
    weights = dict(model.named_parameters())
    model.save_pretrained(folder)
    check("BERT-base, safetensors", folder, weights)

    optimizer = torch.optim.AdamW(model.parameters())
    sum(weight.sum() for weight in weights.values()).backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    for name, zipped in (("torch.save", True), ("the older torch.save", False)):
        torch.save(state, folder / "state.pt", _use_new_zipfile_serialization=zipped)
        check(f"BERT-base with Adam's state, {name}", folder / "state.pt", weights)


def check_large_zip(folder):
    """One member of over 4 GiB, and one that begins beyond it."""
    weights = {"large": torch.rand(2**30 + 1000), "after": torch.rand(3, 5)}
    torch.save(weights, folder / "large.pt")
    check("A zip of over 4 GiB", folder / "large.pt", weights)


if __name__ == "__main__":
    check_zero(Path(sys.argv[1], "deepspeed-zero3"))
    for each in (check_bert_base, check_large_zip):
        with tempfile.TemporaryDirectory() as scratch:
            each(Path(scratch))
