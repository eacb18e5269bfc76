"""Fine-tunes one model on MRPC with Tactus and with the transformers Trainer, in turn.

Usage: GLUE_DIR=… ./run peer tests/benchmark/fine_tuning.py [--model NAME] [--lr RATE] [--seeds 1 2]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_split(name):
    lines = (Path(os.environ["GLUE_DIR"]) / "MRPC" / name).read_text("utf-8-sig").splitlines()
    return [line.split("\t") for line in lines[1:]]


def train_transformers(arguments, seed, folder):
    """With the settings of recipes/bert/fine_tuning.toml, and batches padded to their longest."""
    import transformers as hf
    from sklearn.metrics import accuracy_score, f1_score

    def score(result):
        labels, guesses = result.label_ids, result.predictions.argmax(1)
        return {"accuracy": accuracy_score(labels, guesses), "f1": f1_score(labels, guesses)}

    hf.set_seed(seed)
    tokenizer = hf.AutoTokenizer.from_pretrained(arguments.model)
    train, dev = (
        [
            {**tokenizer(first, second, truncation=True, max_length=128), "label": int(label)}
            for label, _, _, first, second in read_split(name)
        ]
        for name in ("train.tsv", "dev.tsv")
    )
    settings = hf.TrainingArguments(
        folder,
        num_train_epochs=3,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=32,
        learning_rate=arguments.lr,
        weight_decay=0.01,
        warmup_steps=0.1,
        eval_strategy="epoch",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        seed=seed,
    )
    model = hf.AutoModelForSequenceClassification.from_pretrained(arguments.model)
    trainer = hf.Trainer(
        model, settings, None, train, dev, processing_class=tokenizer, compute_metrics=score
    )
    trainer.train()
    last = [entry for entry in trainer.state.log_history if "eval_f1" in entry][-1]
    scores = {key: last[f"eval_{key}"] for key in ("accuracy", "f1")}
    (Path(folder) / "metrics.jsonl").write_text(json.dumps(scores))


def command_of(program, arguments, seed, folder):
    if program == "transformers":
        flags = [f"--model={arguments.model}", f"--lr={arguments.lr}", f"--seeds={seed}"]
        return [sys.executable, __file__, *flags, "--peer", folder]
    settings = {"model.from": arguments.model, "optimizer.lr": arguments.lr}
    settings |= {"run.seed": seed, "run.dir": folder}
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    return [ROOT / "build/bin/tactus", "train", ROOT / "recipes/bert/glue/mrpc.toml", *flags]


def measure(program, arguments, seed):
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        subprocess.run(
            command_of(program, arguments, seed, folder), check=True, capture_output=True
        )
        seconds = time.monotonic() - start
        last = json.loads((Path(folder) / "metrics.jsonl").read_text().splitlines()[-1])
    return {"accuracy": 100 * last["accuracy"], "f1": 100 * last["f1"], "seconds": seconds}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--lr", type=float, default=1e-4)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        train_transformers(arguments, arguments.seeds[0], arguments.peer)
        return
    results = {"tactus": [], "transformers": []}
    for seed in arguments.seeds:
        for program, runs in results.items():
            runs.append(measure(program, arguments, seed))
            print(f"seed {seed}", program, runs[-1], flush=True)
    for program, runs in results.items():
        means = {key: round(statistics.mean(run[key] for run in runs), 1) for key in runs[0]}
        print("mean", program, means)


if __name__ == "__main__":
    main()
