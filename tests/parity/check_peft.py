"""Hands LoRA adapters between Tactus and PEFT, in both directions.

Usage: ./run peer tests/parity/check_peft.py [MODEL...]

A MODEL is a family with a small model in golden/, or a name on the hub.
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import peft
import torch
import transformers as hf
from check_transformers import predict, report, tactus

GOLDEN = Path(__file__).parent / "golden"
FAMILIES = ["bert", "roberta", "distilbert", "modernbert", "gpt2", "llama", "qwen2", "qwen3"]
TEXT = "w7 w8 w9"
ROWS = [
    {"text": f"w{5 + i} w{20 + i} w{40 - i}", "class": i % 3, "tags": [i % 3, 0, 1]}
    for i in range(12)
]


def check_masks(name, source, model, tokenizer):
    text = f"{TEXT} {tokenizer.mask_token}"
    ids = tokenizer(text, return_tensors="pt").input_ids
    answers = predict(source, text)["masks"][0]
    logits = model(input_ids=ids).logits[ids == tokenizer.mask_token_id][0]
    report(name, [each["logit"] for each in answers], logits[[each["id"] for each in answers]])


def check_continuation(name, source, model, tokenizer):
    ids = tokenizer(TEXT, return_tensors="pt").input_ids
    # A prompt is the start of a text, so it gets no separator after it.
    if ids[0, -1].item() == tokenizer.sep_token_id:
        ids = ids[:, :-1]
    flags = ["--json", "--temperature", "0", "--max-new-tokens", "8"]
    ours = json.loads(tactus("generate", source, TEXT, *flags))["ids"]
    logits = model(input_ids=torch.cat([ids, torch.tensor([ours])], 1)).logits[
        0, -len(ours) - 1 : -1
    ]
    report(name, logits[range(len(ours)), ours], logits.amax(1))


def check_classes(name, source, model, tokenizer):
    theirs = model(input_ids=tokenizer(TEXT, return_tensors="pt").input_ids).logits.softmax(1)
    report(name, sorted(predict(source, TEXT)["probabilities"].values()), theirs.sort().values)


def check_tags(name, source, model, tokenizer):
    inputs = tokenizer(TEXT, return_tensors="pt")
    firsts = [inputs.char_to_token(TEXT.index(word)) for word in TEXT.split()]
    theirs = model(input_ids=inputs.input_ids).logits.softmax(2).amax(2)[0, firsts]
    report(name, predict(source, TEXT)["probabilities"], theirs)


# Each task's keys of data.train, class in transformers, type and loader in PEFT, and check.
TASKS = {
    "masked_lm": (
        'layout = "lines"',
        hf.AutoModelForMaskedLM,
        None,
        peft.AutoPeftModel,
        check_masks,
    ),
    "causal_lm": (
        'layout = "lines"',
        hf.AutoModelForCausalLM,
        "CAUSAL_LM",
        peft.AutoPeftModelForCausalLM,
        check_continuation,
    ),
    "classifier": (
        'label = "class"',
        hf.AutoModelForSequenceClassification,
        "SEQ_CLS",
        peft.AutoPeftModelForSequenceClassification,
        check_classes,
    ),
    "tagger": (
        'label = "tags"',
        hf.AutoModelForTokenClassification,
        "TOKEN_CLS",
        peft.AutoPeftModelForTokenClassification,
        check_tags,
    ),
}


def train(run, base, task):
    rows = run.with_suffix(".jsonl")
    rows.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    recipe = run.with_suffix(".toml")
    recipe.write_text(f"""run.dir = "{run}"
        model = {{type = "{task}", from = "{base}"}}
        data.train = {{type = "jsonl", files = "{rows}", max_length = 16, {TASKS[task][0]}}}
        train = {{max_duration = "10ba", batch_size = 4}}
        optimizer.lr = 3e-3
        algorithms = [{{type = "lora", rank = 4}}]""")
    tactus("train", recipe)
    return run / "checkpoints/latest"


def check_task(scratch, base, task):
    _, kind, task_type, loader, check = TASKS[task]
    ours = train(scratch / "run", base, task)
    labels = hf.AutoConfig.from_pretrained(ours / "merged_config.json").num_labels
    settings = {"num_labels": labels, "dtype": torch.float32}
    # PEFT only warns of keys and weights that do not fit.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Found missing adapter keys|Unexpected keyword")
        model = loader.from_pretrained(ours, **settings)
    tokenizer = hf.AutoTokenizer.from_pretrained(ours)
    check(f"  {task}, to PEFT", ours, model, tokenizer)

    written = peft.PeftConfig.from_pretrained(ours)
    config = peft.LoraConfig(
        task_type=task_type,
        target_modules=written.target_modules,
        modules_to_save=written.modules_to_save,
        use_rslora=True,
    )
    model = peft.get_peft_model(kind.from_pretrained(base, **settings), config).eval()
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter += 0.02 * torch.randn_like(parameter)
    theirs = scratch / "theirs"
    model.save_pretrained(theirs)
    check(f"  {task}, from PEFT", theirs, model, tokenizer)
    tactus("convert", theirs, scratch / "merged")
    merged, loading = kind.from_pretrained(scratch / "merged", output_loading_info=True)
    assert not any(loading.values()), loading
    check(f"  {task}, merged", theirs, merged, tokenizer)


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for model_name in sys.argv[1:] or FAMILIES:
        print(model_name)
        source = (
            str((GOLDEN / model_name).resolve()) if (GOLDEN / model_name).exists() else model_name
        )
        is_encoder = type(hf.AutoConfig.from_pretrained(source)) in hf.MODEL_FOR_MASKED_LM_MAPPING
        for each in (
            ["masked_lm", "classifier", "tagger"] if is_encoder else ["causal_lm", "classifier"]
        ):
            with tempfile.TemporaryDirectory() as folder:
                check_task(Path(folder), source, each)
