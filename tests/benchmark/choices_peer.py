"""Does the work of choices.py with lm-eval, in fp32. Imports and loading the model are not timed.

Usage: choices_peer.py MODEL PROMPT ROWS BATCH_SIZE OUT
"""

import json
import sys
import time
from pathlib import Path

import lm_eval
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager


def main(name: str, prompt: str, rows: str, batch_size: str, out: str) -> None:
    task = {
        "task": "rows",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": rows}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": prompt,
        "doc_to_choice": "choices",
        "doc_to_target": "gold",
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    }
    model = HFLM(name, device="cpu", dtype="float32", batch_size=int(batch_size))
    tasks = TaskManager(include_defaults=False).load([task])
    start = time.perf_counter()
    results = lm_eval.evaluate(model, tasks, log_samples=True)
    seconds = time.perf_counter() - start
    samples = sorted(results["samples"]["rows"], key=lambda each: each["doc_id"])
    values = [[value for value, _ in each["filtered_resps"]] for each in samples]
    Path(out).write_text(json.dumps({"seconds": seconds, "rows": values}))


if __name__ == "__main__":
    main(*sys.argv[1:])
