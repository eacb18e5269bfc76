"""Records what transformers computes for a small model of each family but BERT.

Usage: ./run peer tests/parity/make_family_golden.py
"""

import torch
import transformers as hf
from make_bert_golden import FOLDER, LONGEST, VOCAB_SIZE, make_batch, perturbed, record_training
from safetensors.torch import save_file

SIZES = {"hidden_size": 18, "num_attention_heads": 3, "intermediate_size": 37}
ROBERTA = SIZES | {
    "num_hidden_layers": 2,
    "max_position_embeddings": LONGEST + 2,
    "type_vocab_size": 1,
    "layer_norm_eps": 1e-5,
    "hidden_dropout_prob": 0,
    "attention_probs_dropout_prob": 0,
}
SETTINGS = {
    "roberta": ROBERTA,
    "xlm-roberta": ROBERTA | {"num_hidden_layers": 1},
    "distilbert": {
        "dim": 18,
        "n_heads": 3,
        "hidden_dim": 37,
        "n_layers": 2,
        "max_position_embeddings": LONGEST,
        "dropout": 0,
        "attention_dropout": 0,
        "seq_classif_dropout": 0,
    },
    # A global layer, a local one whose window is shorter than most samples, and a global one.
    "modernbert": SIZES
    | {
        "num_hidden_layers": 3,
        "global_attn_every_n_layers": 2,
        "local_attention": 6,
        "global_rope_theta": 500.0,
        "local_rope_theta": 20.0,
        "max_position_embeddings": LONGEST,
        "classifier_pooling": "mean",
        "pad_token_id": 0,
        **dict.fromkeys(["bos_token_id", "cls_token_id"], 2),
        **dict.fromkeys(["eos_token_id", "sep_token_id"], 3),
    },
}


def record_head(kind, folder, labels_of):
    model = kind.from_pretrained(folder, num_labels=3, attn_implementation="eager")
    backbone = model.base_model_prefix + "."
    head = {name: p for name, p in model.named_parameters() if not name.startswith(backbone)}
    with torch.no_grad():
        for parameter in head.values():
            parameter += 0.2 * torch.randn_like(parameter)

    batch = make_batch()
    real = batch["attention_mask"]
    # RoBERTa's positions skip its padding token, even inside a text.
    batch["input_ids"][0, 1] = 1
    labels = batch["labels"] = labels_of(batch)
    loss = model(**batch).loss
    loss.backward()
    return {
        "input_ids": batch["input_ids"][real],
        "labels": labels[real] if labels.dim() == 2 else labels,
        "lengths": real.sum(1),
        "loss": loss.detach(),
        **{f"head/{name}": p.detach() for name, p in head.items()},
        **{f"grad/{name}": p.grad for name, p in model.named_parameters()},
    }


HEADS = {
    "classifier": (hf.AutoModelForSequenceClassification, lambda _: torch.tensor([0, 2, 1, 2])),
    "tagger": (
        hf.AutoModelForTokenClassification,
        lambda batch: torch.where(batch["labels"] < 0, -100, batch["labels"] % 3),
    ),
}


def main():
    for family, settings in SETTINGS.items():
        torch.manual_seed(0)
        folder = FOLDER.parent / family
        config = hf.AutoConfig.for_model(family, vocab_size=VOCAB_SIZE, **settings)
        model = hf.AutoModelForMaskedLM.from_config(config, attn_implementation="eager")
        golden = record_training(perturbed(model), folder)
        # XLM-R's heads are RoBERTa's.
        for task, (kind, labels_of) in HEADS.items() if family != "xlm-roberta" else ():
            head = record_head(kind, folder, labels_of)
            golden |= {f"{task}/{key}": value for key, value in head.items()}
        save_file(golden, folder / "expected.safetensors")


if __name__ == "__main__":
    main()
