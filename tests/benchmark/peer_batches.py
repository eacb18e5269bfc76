"""Writes the batches that Tactus makes of WikiText-2, padded and masked for the Python peers.

They are made beforehand, which favours the peers: Tactus's times include preparing its own.

Usage: peer_batches.py SETTINGS_JSON. It prints the lengths and the masked tokens of each batch.
"""

import json
import sys
from pathlib import Path

import torch
from tokenizers import BertWordPieceTokenizer

SPECIAL = {"pad": 0, "unknown": 100, "start": 101, "end": 102, "mask": 103}


def load_samples(data, layout, length, tokenizer):
    lines = (data / "wikitext-2/wiki.valid.raw").read_text().split("\n")
    pieces = [each.ids for each in tokenizer.encode_batch(lines, add_special_tokens=False)]
    if layout == "windows":
        text = [token for piece in pieces for token in piece]
        pieces = [text[i : i + length - 2] for i in range(0, len(text), length - 2)]
    return [[SPECIAL["start"], *piece[: length - 2], SPECIAL["end"]] for piece in pieces if piece]


def make_batch(samples, vocab_size):
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, samples)), batch_first=True)
    chosen = (torch.rand(ids.shape) < 0.15) & ~torch.isin(ids, torch.tensor([*SPECIAL.values()]))
    fate = torch.rand(ids.shape)
    inputs = torch.where(chosen & (fate < 0.9), torch.randint_like(ids, vocab_size), ids)
    return {
        "input_ids": inputs.masked_fill(chosen & (fate < 0.8), SPECIAL["mask"]),
        "attention_mask": ids != SPECIAL["pad"],
        "labels": ids.masked_fill(~chosen, -100),
    }


def main(data, layout, length, size, steps, out):
    torch.manual_seed(0)
    tokenizer = BertWordPieceTokenizer(str(Path(data, "vocab/bert-base-uncased-vocab.txt")))
    samples = load_samples(Path(data), layout, length, tokenizer)
    batches = [
        make_batch(samples[step * size : (step + 1) * size], tokenizer.get_vocab_size())
        for step in range(steps)
    ]
    torch.save(batches, out)
    shapes = [
        (batch["attention_mask"].sum(1).tolist(), int(batch["labels"].ge(0).sum()))
        for batch in batches
    ]
    print(json.dumps(shapes))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
