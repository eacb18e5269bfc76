"""BERT in transformers at its best, on one workload of gpu_race.py.

It trains in bf16 with fused AdamW, a padded vocabulary, the head on masked positions only and its
batches ready on the device, and nothing in a step waits.
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from gpu_serving import now, serve
from gpu_work import MASKED_SHARE, WARM_UP_STEPS, Workload
from tokenizers import BertWordPieceTokenizer
from transformers import BertConfig, BertForMaskedLM

PAD, CLS, SEP, MASK = 0, 101, 102, 103
PADDED_VOCAB_SIZE = 30528
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def samples_of(work: Workload, text: str, vocab: str) -> list[list[int]]:
    with Path(text).open(encoding="utf-8") as file:
        lines = [line for line in map(str.strip, file) if line]
    encoded = BertWordPieceTokenizer(vocab).encode_batch(lines, add_special_tokens=False)
    rows, room = [each.ids for each in encoded], work.length - 2
    if work.layout == "windows":
        flat = [token for row in rows for token in row]
        rows = [flat[start : start + room] for start in range(0, len(flat) - room + 1, room)]
    framed = [[CLS, *row[:room], SEP] for row in rows]
    return [row + [PAD] * (work.length - len(row)) for row in framed]


class Peer:
    def __init__(self, work: Workload, samples: list[list[int]], device: str) -> None:
        self.work, self.device = work, device
        batches = [random.sample(samples, work.batch_size) for _ in range(work.steps)]
        self.ids = torch.tensor(batches, device=device)
        real = (self.ids != PAD).flatten(1)
        # The same number in every batch, so that nothing is compiled again.
        masked = max(8, round(MASKED_SHARE * real.sum(1).float().mean().item() / 8) * 8)
        self.masked = torch.multinomial(real.float(), masked)
        self.timed_tokens = int(real[WARM_UP_STEPS:].sum())
        self.model = (
            BertForMaskedLM(BertConfig(vocab_size=PADDED_VOCAB_SIZE, **work.config()))
            .to(device)
            .train()
        )
        self.weights = list(self.model.parameters())
        self.optimizer = torch.optim.AdamW(self.weights, lr=1e-4, fused=True)

    def loss(self, ids: torch.Tensor, masked: torch.Tensor) -> torch.Tensor:
        inputs = ids.flatten().index_fill(0, masked, MASK).view_as(ids)
        mask = (ids != PAD)[:, None, None, :] if self.work.layout == "lines" else None
        # Under torch.compile, BertModel.forward builds a mask even for full windows, which loses
        # the fast attention and makes it slower than eager.
        bert = self.model.bert
        states = bert.encoder(
            bert.embeddings(input_ids=inputs), attention_mask=mask
        ).last_hidden_state
        logits = self.model.cls(states.flatten(0, 1)[masked])
        return torch.nn.functional.cross_entropy(logits, ids.flatten()[masked])

    def tokens_per_second(self, loss_of: Loss) -> float:
        for step in range(self.work.steps):
            if step == WARM_UP_STEPS:
                start = now(self.device)
            torch.compiler.cudagraph_mark_step_begin()
            with torch.autocast(self.device, torch.bfloat16):
                loss = loss_of(self.ids[step].clone(), self.masked[step].clone())
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
        seconds = now(self.device) - start
        if not loss.isfinite():
            sys.exit("the peer diverged")
        return self.timed_tokens / seconds


def main() -> None:
    work, (text, vocab, device) = Workload(*json.loads(sys.argv[1])), sys.argv[2:]
    peer = Peer(work, samples_of(work, text, vocab), device)
    compiled = torch.compile(peer.loss, mode="reduce-overhead" if work.is_small() else None)
    serve(
        device, lambda: peer.tokens_per_second(peer.loss), lambda: peer.tokens_per_second(compiled)
    )


if __name__ == "__main__":
    main()
