"""Compares each family with transformers, on its hub model and on small ones that Tactus trains.

Usage: ./run peer tests/parity/check_families.py
"""

import shutil
import tempfile
from pathlib import Path

import torch
import transformers as hf
from check_transformers import PROSE, ROWS, load_whole, predict, report, tactus

HUB = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilbert-base-uncased",
    "answerdotai/ModernBERT-base",
]
SIZES = "num_hidden_layers = 4, hidden_size = 32, num_attention_heads = 2, intermediate_size = 64"
SMALL = {
    "roberta": SIZES,
    "xlm-roberta": SIZES,
    "distilbert": "n_layers = 2, dim = 32, n_heads = 2, hidden_dim = 64",
    "modernbert": SIZES + ", local_attention = 4",
}


def check_masks(name, source, model, tokenizer, text):
    text = text.replace("[MASK]", tokenizer.mask_token)
    inputs = tokenizer(text, return_tensors="pt")
    logits = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
    masks = predict(source, "--top", "2000", text)["masks"]
    ids = torch.tensor([[answer["id"] for answer in answers] for answers in masks])
    ours = [[answer["logit"] for answer in answers] for answers in masks]
    report(name, ours, logits.gather(1, ids))


def check_hub(scratch):
    # It is long enough for a sliding window to matter.
    text = (
        "Paris is the [MASK] of France. "
        + "A naïve café owner drinks 3.5 l of tea. " * 12
        + "[MASK]!"
    )
    for name in HUB:
        model = hf.AutoModelForMaskedLM.from_pretrained(name, dtype=torch.float32)
        tokenizer = hf.AutoTokenizer.from_pretrained(name)
        check_masks(name, name, model, tokenizer, text)
        hidden = model.base_model(**tokenizer("Some tea.", return_tensors="pt")).last_hidden_state
        report(
            "  embeddings", predict(name, "--embeddings", "Some tea.")["embedding"], hidden.mean(1)
        )
        tactus("convert", name, scratch / "converted")
        load_whole(scratch / "converted")
        shutil.rmtree(scratch / "converted")
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    theirs = hf.pipeline("text-classification", name)("It is not bad.")[0]
    report(name, predict(name, "It is not bad.")["probabilities"][theirs["label"]], theirs["score"])


def train(folder, model, data, tokenizer=""):
    recipe = folder.with_suffix(".toml")
    recipe.write_text(f"""run.dir = "{folder}"
        model = {{{model}}}
        {tokenizer}
        data.train = {{max_length = 32, {data}}}
        train.max_duration = "20ba"
        optimizer.lr = 3e-3""")
    tactus("train", recipe)
    tactus("convert", folder, folder.with_suffix(".encoder"), "--encoder-only")
    load_whole(folder.with_suffix(".encoder"))
    return load_whole(folder / "checkpoints/latest")


def check_trained(scratch, family, kind):
    scratch = Path(tempfile.mkdtemp(dir=scratch))
    base = scratch / family
    learnt = f'tokenizer = {{type = "{kind}", vocab_size = 500}}'
    trained = train(base, f'family = "{family}", {SMALL[family]}', f'files = "{PROSE}"', learnt)
    check_masks(family, base, *trained, "A run  that is killed [MASK] from its ﬁrst checkpoint.")

    def tuned(task, field, label):
        folder = scratch / f"{family}-{task}"
        data = f'type = "jsonl", files = "{ROWS}", field = {field}, label = "{label}"'
        return folder, *train(folder, f'type = "{task}", from = "{base}"', data)

    folder, model, tokenizer = tuned("classifier", '["a", "b"]', "class")
    inputs = tokenizer("a b", "c d e", return_tensors="pt")
    ours = predict(folder, "a b\tc d e")["probabilities"]
    by_id = [ours[model.config.id2label[i]] for i in range(3)]
    report("  classifier", by_id, model(**inputs).logits.softmax(1))

    folder, model, _ = tuned("regressor", '["a", "b"]', "number")
    report("  regressor", predict(folder, "a b\tc d e")["value"], model(**inputs).logits)

    folder, model, tokenizer = tuned("tagger", '"a"', "tags")
    words = tokenizer(" a b c", return_tensors="pt")
    firsts = [words.word_ids().index(word) for word in range(3)]
    best = model(**words).logits.softmax(2).amax(2)[0, firsts]
    report("  tagger", predict(folder, "a b c")["probabilities"], best)


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        for each in SMALL:
            check_trained(Path(name), each, "bpe")
            check_trained(Path(name), each, "wordpiece")
        check_hub(Path(name))
