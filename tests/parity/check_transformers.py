"""Hands models between Tactus and transformers, in both directions. It downloads bert-base-uncased.

Usage: ./run peer tests/parity/check_transformers.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
FOREIGN = ROOT / "tests/fixtures/foreign"
ROWS = ROOT / "tests/parity/golden/tasks/rows.jsonl"
PROSE = ROOT / "docs/reference/resuming.md"


def tactus(*arguments):
    done = subprocess.run([ROOT / "build/bin/tactus", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def predict(*arguments):
    return json.loads(tactus("predict", "--json", *arguments))


def load_whole(folder):
    kind = getattr(hf, hf.AutoConfig.from_pretrained(folder).architectures[0])
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), (folder, report)
    return model, hf.AutoTokenizer.from_pretrained(folder)


def report(name, ours, theirs):
    difference = (torch.as_tensor(ours) - theirs).abs().max().item()
    print(f"{name}: differs by {difference:.1e}")
    assert difference < 1e-3


def check_masks(name, source, model, tokenizer, text):
    inputs = tokenizer(text, return_tensors="pt")
    logits = model(**inputs)[0][inputs.input_ids == tokenizer.mask_token_id]
    masks = predict(source, "--top", "1000000", text)["masks"]
    by_id = [sorted(answers, key=lambda answer: answer["id"]) for answers in masks]
    report(name, [[answer["logit"] for answer in answers] for answers in by_id], logits)


def check_hub(scratch):
    name = "google-bert/bert-base-uncased"
    model = hf.AutoModelForMaskedLM.from_pretrained(name)
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    for text in ["Paris is the [MASK] of France.", "[MASK] naïve café owner [MASK] 3.5 kg of tea!"]:
        check_masks(name, name, model, tokenizer, text)
    tactus("predict", name, "--embeddings", "-o", scratch / "vectors.safetensors", "Some tea.")
    hidden = model.bert(**tokenizer("Some tea.", return_tensors="pt")).last_hidden_state
    report("embeddings", load_file(scratch / "vectors.safetensors")["embeddings"], hidden.mean(1))


def check_conversions(scratch):
    extras = ["--config", FOREIGN / "reference/config.json"]
    extras += ["--vocab", FOREIGN / "reference/vocab.txt"]
    cases = [[FOREIGN / name] for name in ("sharded", "tensorflow", "composer/rank0.pt")]
    cases += [[FOREIGN / f"deepspeed-{stage}", *extras] for stage in range(4)]
    cases += [
        [FOREIGN / "torch" / name, *extras] for name in ("legacy.bin", "strided.pt", "encoder.pt")
    ]
    cases += [[FOREIGN / "tensorflow", "--encoder-only", "--dtype", "fp16"]]
    cases += [["google-bert/bert-base-uncased"], ["dslim/bert-base-NER"]]
    for index, (source, *flags) in enumerate(cases):
        tactus("convert", source, scratch / f"converted-{index}", *flags)
        _, tokenizer = load_whole(scratch / f"converted-{index}")
        assert tokenizer.unk_token_id not in tokenizer("a b").input_ids
    print(f"{len(cases)} conversions load whole")


def train(scratch, name, model, tokenizer, data):
    recipe = scratch / f"{name}.toml"
    sizes = (
        "num_hidden_layers = 2, hidden_size = 32, num_attention_heads = 2, intermediate_size = 64"
    )
    recipe.write_text(f"""run.dir = "{scratch / name}"
        model = {{type = "{model}", {sizes}}}
        tokenizer = {{{tokenizer}}}
        data.train = {{max_length = 32, {data}}}
        train.max_duration = "30ba"
        optimizer.lr = 1e-2""")
    tactus("train", recipe)
    tactus("convert", scratch / name, scratch / f"{name}-encoder", "--encoder-only")
    load_whole(scratch / f"{name}-encoder")
    return load_whole(scratch / name / "checkpoints/latest")


def check_pretraining(scratch):
    (scratch / "ids.txt").write_text("1 2 3 4 5 16 7 8\n" * 50)
    sentence = "A run  that is killed [MASK] from its ﬁrst checkpoint, naïvely: 日本."
    for name, model, tokenizer, text in [
        ("wordpiece", "bert_pretraining", "vocab_size = 500", sentence),
        ("unigram", "bert_mlm", 'type = "sentencepiece", vocab_size = 400', sentence),
        ("bpe", "bert_mlm", 'type = "sentencepiece", vocab_size = 400, method = "bpe"', sentence),
        ("iupac", "bert_mlm", 'type = "iupac"', "MKv J<mask>LA"),
        ("ids", "bert_mlm", 'type = "ids", vocab_size = 20, pad_id = 0, mask_id = 6', "1 16 6 10"),
    ]:
        data = f'files = "{scratch / "ids.txt" if name == "ids" else PROSE}"'
        check_masks(name, scratch / name, *train(scratch, name, model, tokenizer, data), text)


def check_fine_tuning(scratch):
    data = f'type = "jsonl", files = "{ROWS}", '
    pairs = data + 'field = ["a", "b"], label = '
    model, tokenizer = train(scratch, "classes", "bert_classifier", "", pairs + '"class"')
    inputs = tokenizer("a b", "c d e", return_tensors="pt")
    ours = predict(scratch / "classes", "a b\tc d e")["probabilities"]
    report(
        "classifier",
        [ours[model.config.id2label[i]] for i in range(3)],
        model(**inputs).logits.softmax(1),
    )

    model, _ = train(scratch, "numbers", "bert_regressor", "", pairs + '"number"')
    report("regressor", predict(scratch / "numbers", "a b\tc d e")["value"], model(**inputs).logits)

    model, tokenizer = train(
        scratch, "tags", "bert_tagger", "", data + 'field = "a", label = "tags"'
    )
    best = model(**tokenizer("a b c", return_tensors="pt")).logits.softmax(2).amax(2)[0, 1:-1]
    report("tagger", predict(scratch / "tags", "a b c")["probabilities"], best)


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for check in (check_hub, check_conversions, check_pretraining, check_fine_tuning):
            check(Path(folder))
