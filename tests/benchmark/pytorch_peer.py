"""Trains a masked LM as wikitext.toml says, and writes a metrics.jsonl like Tactus's.

Usage: pytorch_peer.py SETTINGS_JSON. compare.py runs it, on batches that it has made.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForMaskedLM, get_linear_schedule_with_warmup


class Task:
    """What every way of training shares."""

    def __init__(self, batches, steps, config, precision, out):
        self.batches = torch.load(batches)[:steps]
        self.model = AutoModelForMaskedLM.from_config(AutoConfig.for_model(**config)).train()
        self.autocast = torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16")
        weights = list(self.model.parameters())
        groups = [
            {"params": [each for each in weights if each.dim() > 1], "weight_decay": 0.01},
            {"params": [each for each in weights if each.dim() == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=1e-3, eps=1e-6, fused=True)
        self.schedule = get_linear_schedule_with_warmup(self.optimizer, steps // 10, steps)
        self.metrics, self.tokens = Path(out) / "metrics.jsonl", 0

    def stock_loss(self, batch):
        return self.model(**batch).loss

    def tuned_loss(self, batch):
        model = self.model
        hidden = model.base_model(batch["input_ids"], batch["attention_mask"]).last_hidden_state
        chosen = batch["labels"] != -100
        if model.config.model_type == "bert":
            logits = model.cls(hidden[chosen])
        else:
            logits = model.decoder(model.head(hidden[chosen]))
        return torch.nn.functional.cross_entropy(logits, batch["labels"][chosen])

    def loader(self):
        return torch.utils.data.DataLoader(self.batches, batch_size=None)

    def end_step(self, batch, loss):
        self.tokens += int(batch["attention_mask"].sum())
        line = {"token": self.tokens, "seconds": time.perf_counter(), "loss": loss.item()}
        with self.metrics.open("a") as metrics:
            print(json.dumps(line), file=metrics)


def loop(task, loss_of):
    for batch in task.batches:
        with task.autocast:
            loss = loss_of(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(task.model.parameters(), 1.0)
        task.optimizer.step()
        task.schedule.step()
        task.optimizer.zero_grad()
        task.end_step(batch, loss)


def stock(task):
    loop(task, task.stock_loss)


def tuned(task):
    loop(task, task.tuned_loss)


def compiled(task):
    shapes = {batch["input_ids"].shape for batch in task.batches}
    # The layers share their compiled graphs.
    for layer in task.model.modules():
        if type(layer).__name__ in ("BertLayer", "ModernBertEncoderLayer"):
            layer.compile(dynamic=len(shapes) > 1)
    tuned(task)


def lightning(task):
    from lightning import LightningModule, Trainer

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.model = task.model

        def training_step(self, batch):
            return task.tuned_loss(batch)

        def on_train_batch_end(self, outputs, batch, _):
            task.end_step(batch, outputs["loss"])

        def configure_optimizers(self):
            return [task.optimizer], [{"scheduler": task.schedule, "interval": "step"}]

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_epochs=1, gradient_clip_val=1.0, **quiet).fit(Module(), task.loader())


def composer(task):
    from composer import Callback, ComposerModel, Trainer
    from composer.algorithms import GradientClipping

    class Model(ComposerModel):
        def __init__(self):
            super().__init__()
            self.model = task.model

        def forward(self, batch):
            return task.tuned_loss(batch)

        def loss(self, outputs, _):
            return outputs

    class StepEnd(Callback):
        def batch_end(self, state, _):
            task.end_step(state.batch, state.loss)

    Trainer(
        model=Model(),
        optimizers=task.optimizer,
        schedulers=task.schedule,
        step_schedulers_every_batch=True,
        algorithms=GradientClipping("norm", 1.0),
        callbacks=StepEnd(),
        train_dataloader=task.loader(),
        device_train_microbatch_size=len(task.batches[0]["input_ids"]),
        max_duration="1ep",
        progress_bar=False,
    ).fit()


PROGRAMS = {each.__name__: each for each in (stock, tuned, compiled, lightning, composer)}

if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    PROGRAMS[settings.pop("program")](Task(**settings))
