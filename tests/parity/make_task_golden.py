"""Records what transformers, scikit-learn and SciPy compute, for task_parity_test.cpp.

Usage: ./run peer tests/parity/make_task_golden.py
"""

import json
from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import save_file
from scipy import stats
from sklearn import metrics

FOLDER = Path(__file__).parent / "golden" / "tasks"
REFERENCE = Path(__file__).parent.parent / "fixtures" / "foreign" / "reference"
LENGTHS = [(1, 1), (6, 1), (2, 6), (4, 4), (5, 4), (3, 3)]


def words(count):
    return [chr(ord("a") + index) for index in torch.randint(14, (count,)).tolist()]


def record(name, model, loss, golden):
    loss.backward()
    golden[f"{name}/loss"] = loss.detach()
    for key, parameter in model.named_parameters():
        golden[f"{name}/weight/{key}"] = parameter.detach().clone()
        golden[f"{name}/grad/{key}"] = parameter.grad.clone()


def with_head(kind, outputs):
    model = kind.from_pretrained(REFERENCE, num_labels=outputs)
    torch.nn.init.normal_(model.classifier.weight)
    return model


def record_tasks(golden):
    tokenizer = hf.BertTokenizer.from_pretrained(REFERENCE)
    rows = [
        {
            "a": " ".join(words(first)),
            "b": " ".join(words(second)),
            "class": index % 3,
            "number": torch.randn(()).item(),
            "tags": torch.randint(3, (first,)).tolist(),
        }
        for index, (first, second) in enumerate(LENGTHS)
    ]
    (FOLDER / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    column = {key: [row[key] for row in rows] for key in rows[0]}
    settings = {"padding": True, "truncation": True, "max_length": 8, "return_tensors": "pt"}
    pairs = tokenizer(column["a"], column["b"], **settings)
    for name, key, outputs in [("bert_classifier", "class", 3), ("bert_regressor", "number", 1)]:
        model = with_head(hf.BertForSequenceClassification, outputs)
        record(name, model, model(**pairs, labels=torch.tensor(column[key])).loss, golden)

    model = with_head(hf.BertForTokenClassification, 3)
    tags = torch.tensor([[-100, *each] + [-100] * (7 - len(each)) for each in column["tags"]])
    record(
        "bert_tagger", model, model(**tokenizer(column["a"], **settings), labels=tags).loss, golden
    )

    real = pairs.attention_mask.bool()
    labels = pairs.input_ids.masked_fill((torch.rand(real.shape) < 0.6) | ~real, -100)
    labels[0] = -100
    follows = torch.tensor([0, 1, 1, 0, 1, 0])
    golden |= {"labels": labels[real], "next_sentence_label": follows}
    model = hf.BertForPreTraining.from_pretrained(REFERENCE)
    loss = model(**pairs, labels=labels, next_sentence_label=follows).loss
    record("bert_pretraining", model, loss, golden)

    model = hf.BertForMaskedLM.from_pretrained(REFERENCE)
    each = zip(model(**pairs).logits, labels, strict=True)
    losses = [torch.nn.functional.cross_entropy(*row) for row in each if row[1].max() >= 0]
    record("bert_mlm", model, torch.stack(losses).mean(), golden)


def record_metrics(golden):
    for classes in (2, 5):
        targets = torch.randint(min(classes, 4), (200,))
        logits = torch.randn(200, classes) + torch.nn.functional.one_hot(targets, classes)
        guesses = logits.argmax(1)
        scores = [
            metrics.accuracy_score(targets, guesses),
            metrics.f1_score(targets, guesses, average="binary" if classes == 2 else "macro"),
            metrics.matthews_corrcoef(targets, guesses),
        ]
        golden |= {f"{classes}/logits": logits, f"{classes}/targets": targets}
        golden[f"{classes}/scores"] = torch.tensor(scores, dtype=torch.float64)

    # Rounded, so that there are ties.
    targets = torch.randn(200).round(decimals=1)
    values = (1000 + targets + torch.randn(200)).round(decimals=1)
    scores = [
        each(values.double(), targets.double())[0] for each in (stats.pearsonr, stats.spearmanr)
    ]
    golden |= {"1/logits": values[:, None], "1/targets": targets, "1/scores": torch.tensor(scores)}


def main():
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    golden = {}
    record_tasks(golden)
    record_metrics(golden)
    save_file(golden, FOLDER / "expected.safetensors")


if __name__ == "__main__":
    main()
