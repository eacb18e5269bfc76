"""Trains the reference model with Composer for three steps, and keeps its checkpoint.

Usage: ./run composer tests/foreign/make_composer.py
"""

import contextlib
import shutil
import tempfile

import torch
from composer import Trainer
from composer.models import HuggingFaceModel
from composer.optim import DecoupledAdamW
from reference import FIXTURES, make_batch, make_model, weights_and_moments
from safetensors.torch import save_file
from transformers import BertTokenizerFast

FOLDER = FIXTURES / "composer"


def main():
    model = HuggingFaceModel(make_model(), BertTokenizerFast(str(FIXTURES / "reference/vocab.txt")))
    optimizer = DecoupledAdamW(model.parameters(), lr=1e-2)
    batches = [make_batch(step) for step in range(2)]
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Trainer(
            model=model,
            optimizers=optimizer,
            train_dataloader=torch.utils.data.DataLoader(batches, batch_size=None),
            max_duration="3ba",
            device_train_microbatch_size=2,
            run_name="reference",
            save_folder="saved",
            progress_bar=False,
        ).fit()
        shutil.copy("saved/latest-rank0.pt", FOLDER / "rank0.pt")
    expected = weights_and_moments(model, optimizer.state.get, prefix="model.")
    save_file(expected, FOLDER / "rank0.safetensors")


if __name__ == "__main__":
    main()
