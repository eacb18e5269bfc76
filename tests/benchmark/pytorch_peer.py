"""Trains BertForMaskedLM as wikitext.toml says, and writes a metrics.jsonl like Tactus's.

Usage: pytorch_peer.py SETTINGS_JSON. compare.py runs it.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer, get_linear_schedule_with_warmup

LENGTH, BATCH_SIZE = 128, 32


def load_samples(data, layout, tokenizer):
    lines = (data / "wikitext-2/wiki.valid.raw").read_text().split("\n")
    # Line by line, since encoding them all at once would add to the peak memory.
    pieces = [tokenizer.encode(line, add_special_tokens=False, verbose=False) for line in lines]
    if layout == "windows":
        text = [token for piece in pieces for token in piece]
        pieces = [text[i : i + LENGTH - 2] for i in range(0, len(text), LENGTH - 2)]
    start, end = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
    return [torch.tensor(start + piece[: LENGTH - 2] + end) for piece in pieces if piece]


def make_batch(samples, tokenizer):
    ids = torch.nn.utils.rnn.pad_sequence(samples, batch_first=True)
    special = torch.isin(ids, torch.tensor(tokenizer.all_special_ids))
    chosen = (torch.rand(ids.shape) < 0.15) & ~special
    fate = torch.rand(ids.shape)
    inputs = torch.where(chosen & (fate < 0.9), torch.randint_like(ids, len(tokenizer)), ids)
    inputs = inputs.masked_fill(chosen & (fate < 0.8), tokenizer.mask_token_id)
    return inputs, ids != tokenizer.pad_token_id, ids.masked_fill(~chosen, -100)


def stock_loss(model, inputs, real, labels):
    return model(input_ids=inputs, attention_mask=real, labels=labels).loss


def tuned_loss(model, inputs, real, labels):
    hidden = model.bert(input_ids=inputs, attention_mask=real).last_hidden_state
    chosen = labels != -100
    return torch.nn.functional.cross_entropy(model.cls(hidden[chosen]), labels[chosen])


def main(data, out, layout, sizes, steps, variant):
    vocabulary = (Path(data) / "vocab/bert-base-uncased-vocab.txt").read_text().split("\n")[:-1]
    tokenizer = BertTokenizer({token: i for i, token in enumerate(vocabulary)})
    samples = load_samples(Path(data), layout, tokenizer)
    # Made beforehand, which favours PyTorch: Tactus's times include preparing its batches.
    batches = [
        make_batch(samples[step * BATCH_SIZE : (step + 1) * BATCH_SIZE], tokenizer)
        for step in range(steps)
    ]

    model = BertForMaskedLM(BertConfig(**sizes)).train()
    groups = [
        {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 0.01},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-3, eps=1e-6, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    loss_of = {"stock": stock_loss, "tuned": tuned_loss}[variant]

    tokens, start = 0, time.perf_counter()
    with (Path(out) / "metrics.jsonl").open("w") as metrics:
        for inputs, real, labels in batches:
            loss = loss_of(model, inputs, real, labels)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            tokens += int(real.sum())
            line = {"token": tokens, "seconds": time.perf_counter() - start, "loss": loss.item()}
            print(json.dumps(line), file=metrics)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
