"""Records what transformers computes for a small BERT, for family_parity_test.cpp.

Usage: ./run peer tests/parity/make_bert_golden.py
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertForMaskedLM, get_linear_schedule_with_warmup

FOLDER = Path(__file__).parent / "golden" / "bert"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# No size is a multiple of a vector's width, so the kernels' partial vectors are covered.
VOCAB_SIZE, STEPS, BATCH_SIZE, LONGEST = 53, 20, 4, 21


def make_model():
    config = BertConfig(
        vocab_size=VOCAB_SIZE,
        hidden_size=18,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=37,
        max_position_embeddings=LONGEST,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        attn_implementation="eager",
    )
    return perturbed(BertForMaskedLM(config))


def perturbed(model):
    # Fresh biases are 0 and fresh attention is uniform, which would hide mistakes in either.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def make_batch():
    lengths = torch.randint(3, LONGEST + 1, (BATCH_SIZE,))
    real = torch.arange(LONGEST) < lengths[:, None]
    tokens = torch.randint(len(SPECIAL), VOCAB_SIZE, real.shape) * real
    chosen = (torch.rand(real.shape) < 0.3) & real
    return {
        "input_ids": tokens.masked_fill(chosen, SPECIAL.index("[MASK]")),
        "attention_mask": real,
        "labels": tokens.masked_fill(~chosen, -100),
    }


def make_optimizer(model):
    groups = {0.0: [], 0.1: []}
    for name, parameter in model.named_parameters():
        groups[0.0 if "bias" in name or "norm" in name.lower() else 0.1].append(parameter)
    settings = [{"params": each, "weight_decay": decay} for decay, each in groups.items()]
    # The key bias's gradient is only rounding, about 1e-9, which Adam multiplies by lr / eps. With
    # a smaller eps, transformers' own key bias would wander by more than the tolerance.
    return torch.optim.AdamW(settings, lr=1e-2, eps=1e-4)


def masked_rows(batch):
    return batch["labels"] != -100


def record_training(model, folder, make_batch=make_batch, scored_rows=masked_rows):
    model.save_pretrained(folder)
    words = [f"w{index}" for index in range(len(SPECIAL), VOCAB_SIZE)]
    (folder / "vocab.txt").write_text("\n".join(SPECIAL + words) + "\n")

    batches = [make_batch() for _ in range(STEPS)]
    real = torch.cat([batch["attention_mask"] for batch in batches])
    golden = {
        key: torch.cat([batch[key] for batch in batches])[real] for key in ("input_ids", "labels")
    }
    golden["lengths"] = real.sum(1)

    optimizer = make_optimizer(model)
    schedule = get_linear_schedule_with_warmup(optimizer, 4, STEPS)
    losses, norms = [], []
    for step, batch in enumerate(batches):
        optimizer.zero_grad()
        output = model(**batch)
        output.loss.backward()
        if step == 0:
            golden["logits"] = output.logits[scored_rows(batch)].detach()
            golden |= {f"grad/{name}": p.grad.clone() for name, p in model.named_parameters()}
        losses.append(output.loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0).item())
        optimizer.step()
        schedule.step()
    assert min(norms) < 2.0 < max(norms), f"clipping should act on some steps only: {norms}"

    golden |= {f"final/{name}": p.detach() for name, p in model.named_parameters()}
    golden |= {"losses": torch.tensor(losses), "grad_norms": torch.tensor(norms)}
    return golden


def main():
    torch.manual_seed(0)
    save_file(record_training(make_model(), FOLDER), FOLDER / "expected.safetensors")


if __name__ == "__main__":
    main()
