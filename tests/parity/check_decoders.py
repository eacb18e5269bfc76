"""Compares the decoders with transformers: two hub models, and small ones that Tactus trains.

Usage: ./run peer tests/parity/check_decoders.py DATA [WINDOWS]

DATA has wikitext-2/wiki.test.raw. By default the perplexity is that of the whole file.
"""

import json
import math
import sys
import tempfile
from pathlib import Path

import torch
import transformers as hf
from check_transformers import PROSE, ROWS, load_whole, predict, report, tactus

HUB = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPTS = [
    "Hello",
    "The capital of France is",
    "def add(a, b):\n    " + "# a naïve sum 🦊\n    " * 9,
]
# On the repetitive prompt above, gpt2's logits in fp32 are 1e-2 from its own in fp64.
PARAGRAPH = PROSE.read_text()[:400]
QUESTIONS = ["What is the capital of France?", "Write a haiku about tea, then explain it."]
WINDOW = 1024
LLAMA = "num_hidden_layers = 2, hidden_size = 32, num_attention_heads = 4, intermediate_size = 64"
SMALL = {
    "gpt2": "n_layer = 2, n_embd = 32, n_head = 2",
    "llama": LLAMA + ', rope_type = "llama3", rope_original_max_position_embeddings = 32',
    "qwen2": LLAMA + ", num_key_value_heads = 2, tie_word_embeddings = true",
    "qwen3": LLAMA + ", num_key_value_heads = 1, head_dim = 16",
}


def check_logits(name, source, model, tokenizer):
    ours, theirs = [], []
    for prompt in [*PROMPTS[:2], PARAGRAPH]:
        answers = predict(source, "--top", "1000000", prompt)["next"]
        ours += [answer["logit"] for answer in sorted(answers, key=lambda answer: answer["id"])]
        theirs.append(model(tokenizer(prompt, return_tensors="pt").input_ids).logits[0, -1])
    report(f"{name}, logits", ours, torch.cat(theirs))


def check_greedy(source, model, tokenizer, prompts, encode, *flags):
    lines = tactus("generate", source, "--json", "--max-new-tokens=48", *flags, *prompts)
    for prompt, line in zip(prompts, lines.splitlines(), strict=True):
        ids, ours = torch.tensor([encode(prompt)]), json.loads(line)
        theirs = model.generate(ids, max_new_tokens=48, do_sample=False)[0, ids.shape[1] :]
        assert ours["ids"] == theirs.tolist(), (ours, theirs)
        shown = theirs[:-1] if ours["ending"] == "stop_token" else theirs
        assert ours["text"] == tokenizer.decode(shown), ours
    print(f"  the same greedy text for {len(prompts)} prompts", *flags)


def check_perplexity(scratch, name, model, tokenizer, file, windows):
    ids = torch.tensor([*tokenizer(file.read_text()).input_ids, tokenizer.eos_token_id])
    chosen = ids.split(WINDOW)[:windows]
    nats = sum(model(each[None], labels=each[None]).loss * (len(each) - 1) for each in chosen)
    theirs = math.exp(nats / sum(len(each) - 1 for each in chosen))
    recipe = scratch / "perplexity.toml"
    recipe.write_text(f"""run.dir = "{scratch / "none"}"
        model = {{type = "causal_lm", from = "{name}"}}
        data.train = {{files = "{file}", max_length = {WINDOW}}}
        data.eval = {{files = "{file}", max_batches = {len(chosen)}}}
        train = {{batch_size = 1, max_duration = "1ba"}}""")
    ours = json.loads(tactus("eval", recipe, "--json"))["perplexity"]
    print(f"  perplexity on {len(chosen)} windows: {ours:.5f}, and {theirs:.5f} in transformers")
    assert abs(ours / theirs - 1) < 1e-3


def check_hub(scratch, name, file, windows):
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    # AutoTokenizer in version 5.9 leaves out the splitting of digits in SmolLM2's tokenizer.json.
    kind = hf.AutoTokenizer if "gpt2" in name else hf.PreTrainedTokenizerFast
    tokenizer = kind.from_pretrained(name)
    check_logits(name, name, model, tokenizer)
    check_greedy(name, model, tokenizer, PROMPTS, tokenizer.encode)

    def as_chat(text):
        turns = [{"role": "user", "content": text}]
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]

    if tokenizer.chat_template:
        check_greedy(name, model, tokenizer, QUESTIONS, as_chat, "--chat")
    converted = Path(tempfile.mkdtemp(dir=scratch), "converted")
    tactus("convert", name, converted, "--dtype=fp32")
    check_logits("  converted", name, load_whole(converted)[0], tokenizer)
    check_perplexity(scratch, name, model, tokenizer, file, windows)


def train(folder, model, data, tokenizer=""):
    recipe = folder.with_suffix(".toml")
    recipe.write_text(f"""run.dir = "{folder}"
        model = {{{model}}}
        {tokenizer}
        data.train = {{max_length = 64, {data}}}
        train.max_duration = "40ba"
        optimizer.lr = 3e-3""")
    tactus("train", recipe)
    for flags in ([], ["--encoder-only"]):
        converted = Path(tempfile.mkdtemp(dir=folder.parent), "converted")
        tactus("convert", folder, converted, *flags)
        load_whole(converted)
    return load_whole(folder / "checkpoints/latest")


def check_trained(scratch, family):
    base, learnt = scratch / family, 'tokenizer = {type = "bpe", vocab_size = 500}'
    sizes = f'type = "causal_lm", family = "{family}", {SMALL[family]}'
    model, tokenizer = train(base, sizes, f'files = "{PROSE}"', learnt)
    check_logits(family, base, model, tokenizer)
    check_greedy(base, model, tokenizer, PROMPTS, tokenizer.encode)

    tuned = scratch / f"{family}-classifier"
    data = f'type = "jsonl", files = "{ROWS}", field = "a", label = "class"'
    model, tokenizer = train(tuned, f'type = "classifier", from = "{base}"', data)
    ours = predict(tuned, "a b c")["probabilities"]
    theirs = model(tokenizer("a b c", return_tensors="pt").input_ids).logits.softmax(1)
    report("  classifier", [ours[model.config.id2label[i]] for i in range(3)], theirs)


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    text = Path(sys.argv[1]).resolve() / "wikitext-2/wiki.test.raw"
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        for each in SMALL:
            check_trained(Path(name), each)
        for each in HUB:
            check_hub(Path(name), each, text, int(sys.argv[2]) if sys.argv[2:] else None)
