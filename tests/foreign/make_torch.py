"""Writes the reference model as transformers and torch.save do.

Usage: ./run writers tests/foreign/make_torch.py
"""

import argparse
import os

import torch
from reference import (
    FIXTURES,
    VOCABULARY,
    decay_groups,
    make_batch,
    make_model,
    weights_and_moments,
)
from safetensors.torch import save_file
from transformers import BertTokenizerFast

FOLDER = FIXTURES / "torch"


class Trap:
    """Python's own reader would make the folder `executed`."""

    def __reduce__(self):
        return os.mkdir, ("executed",)


def write_folders():
    model = make_model()
    model.save_pretrained(FIXTURES / "reference")
    (FIXTURES / "reference/vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    model.to(torch.bfloat16).save_pretrained(FIXTURES / "sharded", max_shard_size=800)
    tokenizer = BertTokenizerFast(str(FIXTURES / "reference/vocab.txt"), do_lower_case=False)
    tokenizer.backend_tokenizer.save(str(FIXTURES / "sharded/tokenizer.json"))


def old_name(name):
    return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("Norm.bias", "Norm.beta")


def in_one_storage(weights):
    """Each tensor is a transposed view into the same buffer."""
    flat = torch.cat([weight.t().flatten() for weight in weights.values()])
    parts = flat.split([weight.numel() for weight in weights.values()])
    return {
        name: part.view(weight.t().shape).t()
        for (name, weight), part in zip(weights.items(), parts, strict=True)
    }


def write_weights():
    model = make_model()
    weights = model.state_dict()
    torch.save(weights, FOLDER / "bare.bin")
    old = {old_name(name): weight for name, weight in weights.items()}
    old["bert.embeddings.position_ids"] = torch.arange(9).expand((1, -1))
    torch.save(old, FOLDER / "legacy.bin", _use_new_zipfile_serialization=False)

    wrapped = {f"module._orig_mod.{name}": w for name, w in in_one_storage(weights).items()}
    del wrapped["module._orig_mod.bert.embeddings.word_embeddings.weight"]
    extras = {"args": argparse.Namespace(seed=1), "trap": Trap(), "seen": {1, 2}, "big": 2**70}
    torch.save({"module": wrapped, **extras}, FOLDER / "strided.pt", pickle_protocol=4)

    encoder = dict(model.bert.named_parameters())
    torch.save({"state_dict": encoder}, FOLDER / "encoder.pt")
    torch.save(model.half().state_dict(), FOLDER / "half.bin")
    torch.save(torch.nn.Linear(2, 2), FOLDER / "module.pt")
    torch.save({"net": {"w": torch.ones(2)}, "loss": torch.ones(())}, FOLDER / "net.pt")
    torch.save({"w": torch.ones(2), "s": torch.eye(2).to_sparse()}, FOLDER / "sparse.pt")


def write_training():
    model = make_model()
    optimizer = torch.optim.AdamW(decay_groups(model), lr=1e-2)
    for step in range(3):
        optimizer.zero_grad()
        model(**make_batch(step)).loss.backward()
        optimizer.step()
    saved = {"model": model.state_dict(), "optim": optimizer.state_dict(), "step": 3, "epoch": 1}
    torch.save(saved | {"note": "mine"}, FOLDER / "training.pt")
    untied = {name: weight.clone() for name, weight in saved["model"].items()}
    torch.save({"state_dict": untied, "optimizer": saved["optim"]}, FOLDER / "copied.pt")
    save_file(weights_and_moments(model, optimizer.state.get), FOLDER / "training.safetensors")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    write_folders()
    write_weights()
    write_training()
