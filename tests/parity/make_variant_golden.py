"""Records the golden BERT after Composer's ALiBi and GLU surgery, for bert_parity_test.cpp.

Usage: ./run composer tests/parity/make_variant_golden.py
"""

from pathlib import Path

import torch
from composer.algorithms.alibi import apply_alibi
from composer.algorithms.gated_linear_units import apply_gated_linear_units
from composer.models import HuggingFaceModel
from safetensors.torch import load_file, save_file
from transformers import BertForMaskedLM

GOLDEN = Path(__file__).parent / "golden"
BATCH_SIZE, SMOOTHING = 4, 0.2
OUR_NAMES = {
    "output.gated_layer": "intermediate.dense",
    "output.non_gated_layer": "intermediate.linear",
    "output.wo": "output.dense",
    "output.layernorm": "output.LayerNorm",
}


def our_name(name):
    for theirs, ours in OUR_NAMES.items():
        name = name.replace(theirs, ours)
    return name


def first_batch():
    golden = load_file(GOLDEN / "bert" / "expected.safetensors")
    lengths = golden["lengths"][:BATCH_SIZE]
    real = torch.arange(lengths.max()) < lengths[:, None]
    ids, labels = torch.zeros_like(real, dtype=torch.long), torch.full(real.shape, -100)
    ids[real], labels[real] = (golden[key][: lengths.sum()] for key in ("input_ids", "labels"))
    return ids, real, labels


def main():
    torch.manual_seed(0)
    model = BertForMaskedLM.from_pretrained(GOLDEN / "bert", attn_implementation="eager")
    apply_alibi(model, model.config.max_position_embeddings)
    apply_gated_linear_units(
        HuggingFaceModel(model), None, gated_layer_bias=True, non_gated_layer_bias=True
    )
    model.cls.predictions.decoder.weight = model.bert.embeddings.word_embeddings.weight
    ids, real, labels = first_batch()
    logits = model(input_ids=ids, attention_mask=real).logits.flatten(0, 1)
    loss = torch.nn.functional.cross_entropy(logits, labels.flatten(), label_smoothing=SMOOTHING)
    loss.backward()

    golden = {"loss": loss.detach()}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            golden[f"weight/{our_name(name)}"] = parameter.detach()
            golden[f"grad/{our_name(name)}"] = parameter.grad
    save_file(golden, GOLDEN / "composer" / "variant.safetensors")


if __name__ == "__main__":
    main()
