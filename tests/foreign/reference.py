"""The small BERT that every file in tests/fixtures/foreign holds, and its training data."""

from pathlib import Path

import torch
from transformers import BertConfig, BertForPreTraining

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures" / "foreign"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijklmn"]
# The odd sizes make ZeRO pad, and no matrix but attention's is square.
CONFIG = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 6,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 7,
    "max_position_embeddings": 9,
    "type_vocab_size": 2,
    "hidden_act": "gelu",
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
}


def make_model():
    torch.manual_seed(0)
    model = BertForPreTraining(BertConfig(**CONFIG))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def make_batch(step):
    generator = torch.Generator().manual_seed(step)
    ids = torch.randint(5, len(VOCABULARY), (2, 8), generator=generator)
    return {"input_ids": ids, "labels": ids, "next_sentence_label": torch.tensor([0, 1])}


def decay_groups(model):
    groups = {0.1: [], 0.0: []}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups[0.0 if "bias" in name or "LayerNorm" in name else 0.1].append(parameter)
    return [{"params": each, "weight_decay": decay} for decay, each in groups.items()]


def weights_and_moments(model, state_of, prefix=""):
    """Named as Tactus's optimizer names them."""
    tensors = {}
    for name, parameter in model.named_parameters():
        name = name.removeprefix(prefix)
        tensors[name] = parameter.detach().clone()
        for moment in ("exp_avg", "exp_avg_sq"):
            tensors[f"{name}.{moment}"] = state_of(parameter)[moment].clone()
    return tensors
