"""Records lm-eval's contexts, log-likelihoods and scores for multiple choice on a tiny model.

ARC, HellaSwag and MMLU are scored by lm-eval's own task files, on made-up rows in their layouts.

Usage: ./run peer tests/parity/make_choice_golden.py
"""

import json
import random
from pathlib import Path
from typing import Any

import lm_eval
import tokenizers
import torch
import transformers as hf
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks._yaml_loader import load_yaml

Json = dict[str, Any]

FOLDER = Path(__file__).parent / "golden/choices"
TASKS = Path(lm_eval.__file__).parent / "tasks"
WORDS = ["the", "a", "cat", "dog", "sleeps", "runs", "green", "naïve", "house", "in", "is", "why"]
SUBJECTS = ["astronomy", "world_religions"]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:\n{{ m.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}assistant:\n{% endif %}"
)


def words(most: int) -> str:
    return " ".join(random.choices(WORDS, k=random.randint(1, most)))


def options(count: int) -> list[str]:
    return [words(3) for _ in range(count)]


def plain_rows(count: int) -> list[Json]:
    return [{"query": words(4), "choices": options(2 + i % 3), "gold": i % 2} for i in range(count)]


def awkward_rows() -> list[Json]:
    queries = ["", "the cat  ", "why\n", "the dog\u00a0", "<s>a cat", "green " * 150 + "cat"]
    choices = ["sleeps", "🦊🦊🦊 naïve", "in a green house", "sleeps"]
    return [{"query": query, "choices": choices, "gold": i % 4} for i, query in enumerate(queries)]


def arc_rows() -> list[Json]:
    keys = ["ABCD", "1234", "ABC", "ABCDE"]
    return [
        {
            "question": words(4),
            "choices": {"text": options(len(each)), "label": list(each)},
            "answerKey": each[1],
        }
        for each in keys
    ]


def hellaswag_rows() -> list[Json]:
    return [
        {
            "activity_label": "Home",
            "ctx_a": f"[header] {words(2)} [title] {words(2)}.",
            "ctx_b": rest,
            "ctx": "unused",
            "endings": [f" [step] {words(2)}   cat", "a [b\nc] [title] d ", words(3), words(3)],
            "label": str(i),
        }
        for i, rest in enumerate(["the CAT", "", "é"])
    ]


def mmlu_rows(subject: str) -> list[Json]:
    return [
        {"question": f" {words(2)}\n", "subject": subject, "choices": options(4), "answer": i}
        for i in range(3)
    ]


def write_rows(path: Path, rows: list[Json]) -> None:
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def make_model(name: str, adds_start: bool) -> HFLM:
    torch.manual_seed(0)
    pipeline = tokenizers.Tokenizer(tokenizers.models.BPE())
    pipeline.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    pipeline.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=320,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pipeline.train_from_iterator([" ".join(WORDS * 2), *WORDS], trainer)
    if adds_start:
        pipeline.post_processor = tokenizers.processors.TemplateProcessing(
            single="<s> $A", pair="<s> $A $B", special_tokens=[("<s>", 0)]
        )
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=pipeline, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )
    config = hf.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=140,
        initializer_range=0.3,
        tie_word_embeddings=True,
        bos_token_id=0,
        eos_token_id=1,
    )
    hf.LlamaForCausalLM(config).save_pretrained(FOLDER / name)
    tokenizer.save_pretrained(FOLDER / name)
    pipeline.save(str(FOLDER / name / "tokenizer.json"), pretty=False)
    return HFLM(str(FOLDER / name), device="cpu", dtype="float32", batch_size=4)


def own_task(**keys: Any) -> Json:
    metrics = [{"metric": "acc"}, {"metric": "acc_norm"}]
    task = {"output_type": "multiple_choice", "metric_list": metrics}
    return (
        task | {"doc_to_text": "query", "doc_to_choice": "choices", "doc_to_target": "gold"} | keys
    )


def record(model: HFLM, task: Json, file: Path, dev: Path | None = None, **flags: Any) -> Json:
    splits = {"test": str(file)} | ({"dev": str(dev)} if dev else {})
    task = {k: v for k, v in task.items() if k not in ("dataset_name", "tag", "task_alias")}
    task |= {"task": "golden", "dataset_path": "json", "dataset_kwargs": {"data_files": splits}}
    task |= {"training_split": None, "validation_split": None, "test_split": "test"}
    task |= {"fewshot_split": "dev" if dev else "test"}
    results = lm_eval.simple_evaluate(model, tasks=[task], task_manager=MANAGER, **flags)
    samples = sorted(results["samples"]["golden"], key=lambda each: each["doc_id"])
    rows = [
        {
            "context": each["arguments"][0][0],
            "log_likelihoods": [round(value, 5) for value, _ in each["filtered_resps"]],
            "accuracy": each["acc"],
            "accuracy_norm": each.get("acc_norm", each["acc"]),
        }
        for each in samples
    ]
    return {"rows": rows, "accuracy_stderr": results["results"]["golden"]["acc_stderr,none"]}


MANAGER = lm_eval.tasks.TaskManager(include_defaults=False)


def main() -> None:
    random.seed(0)
    FOLDER.mkdir(exist_ok=True)
    models = {"framed": make_model("framed", True), "bare": make_model("bare", False)}
    few = plain_rows(7)
    files = {"awkward": awkward_rows(), "many": plain_rows(26), "few": few + few[:1] * 2}
    files |= {"arc": arc_rows(), "hellaswag": hellaswag_rows()}
    files |= {name: [r for s in SUBJECTS for r in mmlu_rows(s)] for name in ("mmlu", "mmlu_dev")}
    for name, rows in files.items():
        write_rows(FOLDER / f"{name}.jsonl", rows)
    cases = []

    def add(model: str, file: str, keys: Json, task: Json, **flags: Any) -> None:
        dev = FOLDER / keys["fewshot_files"] if "fewshot_files" in keys else None
        flags["num_fewshot"] = keys.get("fewshot", 0)
        results = record(models[model], task, FOLDER / f"{file}.jsonl", dev, **flags)
        cases.append({"model": model, "file": f"{file}.jsonl", "keys": keys} | results)

    for model in models:
        add(model, "awkward", {}, own_task())
    same = {"target_delimiter": "", "description": "In a house\n"}
    add("bare", "few", same | {"fewshot": 6}, own_task(**same))
    add("bare", "many", {"fewshot": 1}, own_task())
    same = {"target_delimiter": " is ", "fewshot_delimiter": "\n"}
    keys = {"fewshot": 3, "fewshot_files": "many.jsonl", "prompt": "{{ query }}?"}
    add("framed", "few", same | keys, own_task(doc_to_text="{{query}}?", **same))
    keys = {"fewshot": 2, "fewshot_sampler": "first_n"}
    add("framed", "few", keys, own_task(fewshot_config={"sampler": "first_n"}))
    keys = {"fewshot": 2, "fewshot_seed": 7, "chat": True, "description": "a dog"}
    task = own_task(description="a dog")
    add("framed", "few", keys, task, apply_chat_template=True, fewshot_random_seed=7)
    add("bare", "arc", {}, load_yaml(TASKS / "arc/arc_easy.yaml"))
    add("bare", "hellaswag", {}, load_yaml(TASKS / "hellaswag/hellaswag.yaml"))

    rows = []
    for subject in SUBJECTS:
        parts = [FOLDER / f"{subject}_{name}.jsonl" for name in ("mmlu", "mmlu_dev")]
        for part, name in zip(parts, ("mmlu", "mmlu_dev"), strict=True):
            write_rows(part, [row for row in files[name] if row["subject"] == subject])
        task = load_yaml(TASKS / f"mmlu/default/mmlu_{subject}.yaml")
        rows += record(models["bare"], task, *parts, num_fewshot=1)["rows"]
        for part in parts:
            part.unlink()
    keys = {"fewshot": 1, "fewshot_files": "mmlu_dev.jsonl"}
    cases.append({"model": "bare", "file": "mmlu.jsonl", "keys": keys, "rows": rows})
    write_rows(FOLDER / "expected.jsonl", cases)


if __name__ == "__main__":
    main()
