"""Records the events that Composer emits, for composer_events_test.cpp.

Usage: ./run composer tests/parity/make_event_golden.py
"""

from pathlib import Path

import torch
from composer import Callback, Evaluator, Trainer
from composer.models import ComposerClassifier
from torch.utils.data import DataLoader, TensorDataset

FOLDER = Path(__file__).parent / "golden" / "composer"


class Recorder(Callback):
    def __init__(self):
        self.lines = []

    def run_event(self, event, state, logger):
        now = state.timestamp
        self.lines.append(f"{event.name} {now.epoch.value} {now.batch.value} {now.sample.value}")


def loader(samples, batch_size):
    data = TensorDataset(torch.randn(samples, 3), torch.randint(2, (samples,)))
    return DataLoader(data, batch_size=batch_size)


def trace(max_duration):
    """Tactus evaluates in microbatches, so here the evaluation's batches have that size."""
    recorder = Recorder()
    model = ComposerClassifier(torch.nn.Linear(3, 2), num_classes=2)
    trainer = Trainer(
        model=model,
        optimizers=torch.optim.SGD(model.parameters(), lr=0.1),
        train_dataloader=loader(10, 4),
        device_train_microbatch_size=2,
        eval_dataloader=[
            Evaluator(label="first", dataloader=loader(4, 2), eval_interval="1ep"),
            Evaluator(label="second", dataloader=loader(2, 2), eval_interval="2ba"),
        ],
        max_duration=max_duration,
        callbacks=[recorder],
        progress_bar=False,
    )
    trainer.fit()
    trainer.eval()
    trainer.predict(loader(4, 2))
    trainer.close()
    return "\n".join(recorder.lines) + "\n"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for length in ("2ep", "5ba"):
        (FOLDER / f"events-{length}.txt").write_text(trace(length))
