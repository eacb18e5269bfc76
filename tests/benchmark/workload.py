"""The models that the benchmarks train, and how they start Tactus."""

import json
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TACTUS = ROOT / "build/bin/tactus"
SIZE_KEYS = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size")
MODELS = {"tiny": (2, 128, 2, 512), "mini": (4, 256, 4, 1024), "base": (12, 768, 12, 3072)}
MODELS["modernbert"] = (22, 768, 12, 1152)
BATCH_SIZES = {"tiny": 32, "mini": 32, "base": 8}


def sizes_of(model):
    return dict(zip(SIZE_KEYS, MODELS[model], strict=True))


def train_command(model, out, steps, *assignments):
    """It trains wikitext.toml with no evaluation, and needs TACTUS_DATA in its environment."""
    settings = [f"model.{key}={size}" for key, size in sizes_of(model).items()]
    settings += [f"run.dir={out}", f"train.max_duration={steps}ba", "data.eval.enabled=false"]
    settings += ["callbacks.checkpoint_saver.enabled=false", "log.level=warning", *assignments]
    return [TACTUS, "train", HERE / "wikitext.toml", *(f"--set={each}" for each in settings)]


def read_metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
