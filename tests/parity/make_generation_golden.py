"""Records what transformers writes with each setting, for causal_lm_test.cpp.

Usage: ./run peer tests/parity/make_generation_golden.py
"""

import json

import torch
import transformers as hf
from make_bert_golden import FOLDER

MODEL = hf.AutoModelForCausalLM.from_pretrained(FOLDER.parent / "llama")


def written(prompt, settings):
    config = hf.GenerationConfig(**{"eos_token_id": 3, "pad_token_id": 0} | settings)
    ids = torch.tensor([prompt])
    all_ids = MODEL.generate(ids, attention_mask=torch.ones_like(ids), generation_config=config)
    return all_ids[0, len(prompt) :].tolist()


def cases(prompt):
    """Each setting changes the plain text, since it is made from that text's own tokens."""
    length = {"max_new_tokens": 24}
    plain = written(prompt, length)
    first, second, third = plain[:3]
    stop = {"eos_token_id": [3, third]}
    yield length
    yield {"max_length": len(prompt) + 5}
    yield {"max_length": len(prompt) + 5, "max_new_tokens": 7}
    for settings in (
        {"repetition_penalty": 1.7},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 2},
        {"suppress_tokens": [second, third]},
        {"begin_suppress_tokens": [first]},
        {"bad_words_ids": [[second, third], [3]]},
        {"sequence_bias": [[[first, 20], 9.0], [[third], -2.5]]},
        {"forced_eos_token_id": 3},
        stop,
        stop | {"min_new_tokens": 6},
        stop | {"min_length": len(prompt) + 4},
    ):
        assert written(prompt, length | settings) != plain, settings
        yield length | settings


if __name__ == "__main__":
    golden = [([9, 30, 11], settings) for settings in cases([9, 30, 11])]
    forced = {"forced_bos_token_id": 12, "max_new_tokens": 5}
    golden.append(([9], forced | {"begin_suppress_tokens": [12, written([9], forced)[1]]}))
    lines = [json.dumps({"prompt": p, "settings": s, "ids": written(p, s)}) for p, s in golden]
    (FOLDER.parent / "generation.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
