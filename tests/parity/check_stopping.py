"""Checks that a model tuned on chats ends its answers by itself, in Tactus and in transformers.

Usage: ./run peer tests/parity/check_stopping.py RUN [QUESTION...]

RUN is a run folder, such as that of recipes/llama/base_to_chat.toml. Each greedy answer must end
with a stop token, and be the same in the converted model and, for an adapter, in PEFT.
"""

import json
import sys
import tempfile
from pathlib import Path

import peft
import torch
import transformers as hf
from check_transformers import load_whole, tactus

QUESTIONS = [
    "What colour is the sky?",
    "What is the capital of France?",
    "Give me one tip for sleeping well.",
    "Rewrite this in the past tense: She walks to school.",
]
MOST_TOKENS = 256


def answer_of(model, tokenizer, question, **settings):
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    ids = model.generate(**prompt, **settings, do_sample=False, max_new_tokens=MOST_TOKENS)
    return ids[0, prompt["input_ids"].shape[1] :].tolist()


def peers_of(checkpoint):
    """Each one's name, model and tokenizer, and what `generate` must be told."""
    with tempfile.TemporaryDirectory() as folder:
        tactus("convert", checkpoint, folder)
        yield "transformers", *load_whole(folder), {}
    if (checkpoint / "adapter_config.json").exists():
        model = peft.AutoPeftModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
        # PEFT reads only the base's generation_config.json.
        settings = {"eos_token_id": hf.GenerationConfig.from_pretrained(checkpoint).eos_token_id}
        yield "PEFT", model, hf.AutoTokenizer.from_pretrained(checkpoint), settings


def check(run, questions):
    checkpoint = Path(run, "checkpoints/latest").resolve()
    flags = ["--chat", "--json", "--temperature=0", f"--max-new-tokens={MOST_TOKENS}"]
    printed = tactus("generate", checkpoint, *flags, *questions)
    ours = [json.loads(line) for line in printed.splitlines()]
    for question, own in zip(questions, ours, strict=True):
        print(f"{question}\n  {own['text']!r}\n  {own['ending']} after {len(own['ids'])} tokens")
    failures = sum(own["ending"] != "stop_token" for own in ours)
    for name, model, tokenizer, settings in peers_of(checkpoint):
        theirs = [answer_of(model, tokenizer, question, **settings) for question in questions]
        differing = sum(ids != own["ids"] for ids, own in zip(theirs, ours, strict=True))
        stopped = sum(len(ids) < MOST_TOKENS for ids in theirs)
        print(f"{name}: {stopped} of {len(ours)} answers stop, and {differing} differ")
        failures += differing
    return failures


if __name__ == "__main__":
    sys.exit(check(sys.argv[1], sys.argv[2:] or QUESTIONS) > 0)
