"""Does the work of decoders.py with transformers and PEFT, and writes what Tactus would.

Usage: decoder_peer.py SETTINGS_JSON
"""

import json
import sys
import time
from pathlib import Path

import torch
import transformers as hf
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

IGNORED = -100


def padded(samples):
    """The padding comes last, so causal attention needs no mask for it."""
    ids, labels = zip(*samples, strict=True)
    return [({"input_ids": pad_sequence(ids, True)}, pad_sequence(labels, True, IGNORED))]


def one_by_one(samples):
    return [part for sample in samples for part in padded([sample])]


def packed(samples):
    """transformers finds the samples by their positions. No sample's first token has a label."""
    ids, labels = (torch.cat(each)[None] for each in zip(*samples, strict=True))
    positions = torch.cat([torch.arange(len(sample)) for sample, _ in samples])[None]
    return [({"input_ids": ids, "position_ids": positions}, labels)]


LAYOUTS = {"padded": padded, "one by one": one_by_one, "packed": packed}


def loss_sum(head, hidden, targets):
    return cross_entropy(head(hidden), targets, reduction="sum")


def trainable_model(name, sizes, lora):
    if not lora:
        return hf.AutoModelForCausalLM.from_config(
            hf.AutoConfig.from_pretrained(name, **sizes), dtype=torch.float32
        )
    import peft

    base = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = peft.LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules="all-linear")
    return peft.get_peft_model(base, config).get_base_model()


def train(model, sizes, lora, batches, out, layout, is_compiled):
    model = trainable_model(model, sizes, lora).train()
    score = loss_sum
    if is_compiled:
        # The layers share one compiled graph.
        for layer in model.modules():
            if isinstance(layer, hf.modeling_layers.GradientCheckpointingLayer):
                layer.compile(dynamic=bool(lora))
        score = torch.compile(loss_sum, dynamic=bool(lora))
    weights = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=2e-4, fused=True)

    tokens = 0
    for batch in json.loads(Path(batches).read_text()):
        samples = [(torch.tensor(ids), torch.tensor(labels)) for ids, labels in batch]
        count = sum(int((labels[1:] != IGNORED).sum()) for _, labels in samples)
        total = 0
        for inputs, labels in LAYOUTS[layout](samples):
            hidden = model.base_model(**inputs, use_cache=False).last_hidden_state
            scored = labels[:, 1:] != IGNORED
            loss = score(model.lm_head, hidden[:, :-1][scored], labels[:, 1:][scored]) / count
            loss.backward()
            total += loss.item()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        tokens += sum(len(ids) for ids, _ in samples)
        line = {"token": tokens, "seconds": time.perf_counter(), "loss": total}
        with Path(out, "metrics.jsonl").open("a") as metrics:
            print(json.dumps(line), file=metrics)


def generate(model, prompts, new_tokens, is_compiled):
    """Its first call, which compiles, is not timed."""
    tokenizer = hf.AutoTokenizer.from_pretrained(model, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = hf.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    settings = {"max_new_tokens": new_tokens, "do_sample": False}
    if is_compiled:
        # So that it compiles the steps after the prompt's on a CPU too.
        config = hf.CompileConfig(mode="default")
        config._compile_all_devices = True
        settings |= {"cache_implementation": "static", "compile_config": config}
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    for _ in range(2):
        start = time.perf_counter()
        written = model.generate(**inputs, **settings, pad_token_id=tokenizer.eos_token_id)
        seconds = time.perf_counter() - start
    for ids in written[:, inputs.input_ids.shape[1] :].tolist():
        end = ids.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in ids else len(ids)
        print(json.dumps({"ids": ids[:end]}))
    print(f"Wrote its tokens in {seconds:.3f} s")


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    (generate if "prompts" in given else train)(**given)
