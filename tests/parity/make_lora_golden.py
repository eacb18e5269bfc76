"""Records what PEFT computes for adapters of the small golden models, for lora_parity_test.cpp.

Usage: ./run peer tests/parity/make_lora_golden.py [CASE...]
"""

import json
import sys

import peft
import torch
import transformers as hf
from make_bert_golden import FOLDER, STEPS, make_batch, make_optimizer
from make_decoder_golden import before_labels
from safetensors.torch import save_file


def masked_words(batch):
    return batch["labels"]


def next_words(batch):
    return batch["input_ids"].masked_fill(~batch["attention_mask"], -100)


def classes(batch):
    return torch.randint(3, batch["labels"].shape[:1])


# The class, PEFT's task type, a batch's labels, and the rows of the logits that Tactus predicts.
TASKS = {
    "masked_lm": (hf.AutoModelForMaskedLM, None, masked_words, lambda b: b["labels"] != -100),
    "causal_lm": (hf.AutoModelForCausalLM, "CAUSAL_LM", next_words, before_labels),
    "classifier": (hf.AutoModelForSequenceClassification, "SEQ_CLS", classes, lambda _: ...),
}

# Each is a folder of golden/lora, named FAMILY-TASK, with the settings of its LoraConfig.
CASES = {
    "bert-masked_lm": {"target_modules": ["query", "value", "dense"]},
    "modernbert-masked_lm": {"target_modules": ["Wqkv", "Wo", "Wi"]},
    "roberta-classifier": {"target_modules": ["key", "output.dense"]},
    "gpt2-causal_lm": {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True},
    "llama-causal_lm": {"target_modules": ["q_proj", "v_proj", "up_proj", "down_proj"]},
    "qwen3-classifier": {"target_modules": ["k_proj", "o_proj", "gate_proj"]},
}


def adapted(family, task, settings):
    kind, task_type, _, _ = TASKS[task]
    sizes = {"num_labels": 3} if task == "classifier" else {}
    base = kind.from_pretrained(FOLDER.parent / family, attn_implementation="eager", **sizes)
    # A B of zeros would hide A from the first logits, and leave it no first gradient.
    config = peft.LoraConfig(
        task_type=task_type, r=3, lora_alpha=5, init_lora_weights=False, **settings
    )
    return peft.get_peft_model(base, config)


def save_adapter(model, family, folder):
    model.save_pretrained(folder)
    (folder / "README.md").unlink()
    file = folder / "adapter_config.json"
    config = json.loads(file.read_text())
    config["base_model_name_or_path"] = f"../../{family}"
    config["target_modules"].sort()
    file.write_text(json.dumps(config, indent=2) + "\n")


def trained_parameters(model):
    def own_name(name):
        wrappers = ("modules_to_save", "default")
        return ".".join(step for step in name.split(".")[2:] if step not in wrappers)

    return {own_name(name): p for name, p in model.named_parameters() if p.requires_grad}


def record_training(model, task):
    _, _, labels_of, predicted_in = TASKS[task]
    batches = [
        batch | {"labels": labels_of(batch)} for batch in (make_batch() for _ in range(STEPS))
    ]
    ids, real, labels = (torch.cat([batch[key] for batch in batches]) for key in batches[0])
    golden = {
        "input_ids": ids[real],
        "labels": labels[real] if labels.dim() == 2 else labels,
        "lengths": real.sum(1),
    }

    parameters = trained_parameters(model)
    optimizer = make_optimizer(model)
    losses = []
    for step, batch in enumerate(batches):
        optimizer.zero_grad()
        output = model(**batch)
        output.loss.backward()
        if step == 0:
            golden["logits"] = output.logits[predicted_in(batch)].detach()
            golden |= {f"grad/{name}": p.grad.clone() for name, p in parameters.items()}
        losses.append(output.loss.item())
        optimizer.step()
    golden |= {f"final/{name}": p.detach() for name, p in parameters.items()}
    return golden | {"losses": torch.tensor(losses)}


def main():
    for case in sys.argv[1:] or CASES:
        torch.manual_seed(0)
        family, task = case.rsplit("-", 1)
        folder = FOLDER.parent / "lora" / case
        model = adapted(family, task, CASES[case])
        save_adapter(model, family, folder)
        save_file(record_training(model, task), folder / "expected.safetensors")


if __name__ == "__main__":
    main()
