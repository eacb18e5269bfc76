"""Compares the ids and labels of `tactus tokenize --chat` with transformers' chat templates.

Usage: ./run peer tests/parity/check_chats.py [MODEL…]

The expected labels come from transformers' offsets. They assume that a turn is its content and then
the `eos_token`, as with SmolLM2 and Qwen2.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from make_pipeline_golden import AWKWARD
from transformers import AutoTokenizer, PreTrainedTokenizerFast

ROOT = Path(__file__).resolve().parents[2]
TEXTS = [*AWKWARD, "", "\nAfter a line feed.", "def f():\n    return  12345\n", "2 + 2?"]
NO_LABEL = -100


def random_rows(count):
    """Each record, its messages, and the place of the first of them that is to be learnt."""
    rng = random.Random(0)
    for i in range(count):
        roles = ["system"] * rng.randint(0, 1) + ["user", "assistant"] * rng.randint(1, 4)
        messages = [{"role": role, "content": rng.choice(TEXTS)} for role in roles]
        if i % 3 == 0:
            yield {"messages": messages}, messages, 0
        elif i % 3 == 1:
            yield {"prompt": messages[:-1], "completion": messages[-1:]}, messages, len(roles) - 1
        else:
            user, answer = messages[-2:]
            yield {"prompt": user["content"], "completion": answer["content"]}, [user, answer], 1


def expected(tokenizer, messages, first):
    ids = tokenizer.apply_chat_template(messages, tokenize=True, return_dict=True)["input_ids"]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    labels = [NO_LABEL] * len(ids)
    for i in range(first, len(messages)):
        if messages[i]["role"] != "assistant":
            continue
        prompt = tokenizer.apply_chat_template(
            messages[:i], tokenize=False, add_generation_prompt=True
        )
        end = len(prompt) + len(messages[i]["content"]) + len(tokenizer.eos_token)
        for at, (start, stop) in enumerate(offsets):
            if stop > len(prompt) and start < end:
                labels[at] = ids[at]
    return ids, labels


def check(model):
    rows = list(random_rows(1500))
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps(record) + "\n" for record, _, _ in rows)
        file.flush()
        command = [ROOT / "build/bin/tactus", "tokenize", model, "--chat", "--json"]
        printed = subprocess.run(
            [*command, "--input", file.name], check=True, stdout=subprocess.PIPE
        ).stdout
    ours = [(line["ids"], line["labels"]) for line in map(json.loads, printed.splitlines())]
    wrong = {}
    for kind in (PreTrainedTokenizerFast, AutoTokenizer):
        tokenizer = kind.from_pretrained(model)
        wrong[kind] = [
            record
            for (record, messages, first), own in zip(rows, ours, strict=True)
            if own != expected(tokenizer, messages, first)
        ]
        print(f"{model}, {kind.__name__}: {len(wrong[kind])} of {len(rows)} chats differ")
        print(*map(ascii, wrong[kind][:2]), sep="\n")
    # In transformers 5, AutoTokenizer may put its class's pre-tokenizer in place of the model's.
    return bool(wrong[PreTrainedTokenizerFast])


if __name__ == "__main__":
    results = [check(model) for model in sys.argv[1:] or ["HuggingFaceTB/SmolLM2-135M-Instruct"]]
    sys.exit(any(results))
