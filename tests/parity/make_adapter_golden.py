"""Records what PEFT computes for adapters that change embeddings, for adapter_parity_test.cpp.

Usage: ./run peer tests/parity/make_adapter_golden.py
"""

import json
import shutil
import warnings

import peft
import torch
import transformers as hf
from make_bert_golden import FOLDER
from safetensors.torch import save_file

ADAPTERS = FOLDER.parent / "adapters"
IDS = torch.tensor([[7, 9, 30, 11, 8, 50]])
BOTH = ["embed_tokens", "lm_head"]

# The base, its rows once it is resized, and the settings of the LoraConfig.
CASES = {
    "saved-input": ("tied", None, {"modules_to_save": ["embed_tokens"]}),
    "saved-output": ("tied", 56, {"modules_to_save": ["lm_head"]}),
    "saved-input-grown": ("tied", 56, {"modules_to_save": ["embed_tokens"]}),
    "saved-and-tied": ("tied", 56, {"modules_to_save": BOTH, "ensure_weight_tying": True}),
    "grown": ("tied", 56, {}),
    "shrunk": ("../llama", 51, {}),
    "rows": ("tied", None, {"trainable_token_indices": [30, 9]}),
    "rows-grown": ("tied", 56, {"trainable_token_indices": [9, 54]}),
    "rows-apart": ("tied", None, {"trainable_token_indices": {BOTH[0]: [9], BOTH[1]: [8, 7]}}),
    "rows-untied": ("../llama", None, {"trainable_token_indices": [9]}),
    "factors-input": ("tied", None, {"target_modules": ["embed_tokens"]}),
    "factors-tied": ("tied", None, {"target_modules": BOTH, "ensure_weight_tying": True}),
    "factors-output": ("../gpt2", None, {"target_modules": ["attn.c_proj", "lm_head"]}),
}


def make_tied_base():
    config = hf.LlamaConfig(
        vocab_size=53,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,
        tie_word_embeddings=True,
    )
    hf.LlamaForCausalLM(config).save_pretrained(ADAPTERS / "tied")
    (ADAPTERS / "tied/generation_config.json").unlink()


def resized(base, rows):
    model = hf.AutoModelForCausalLM.from_pretrained(ADAPTERS / base)
    if rows:
        model.resize_token_embeddings(rows, mean_resizing=False)
    return model


def record(name, base, rows, settings):
    """Saves an adapter, and returns the logits of what PEFT loads from it."""
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=2, **{"target_modules": ["v_proj"]} | settings
    )
    model = peft.get_peft_model(resized(base, rows), config)
    for parameter in model.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.3)
    folder = ADAPTERS / name
    model.save_pretrained(folder)
    (folder / "README.md").unlink()
    file = folder / "adapter_config.json"
    stored = json.loads(file.read_text()) | {"base_model_name_or_path": f"../{base}"}
    stored["target_modules"].sort()
    file.write_text(json.dumps(stored) + "\n")
    loaded = peft.PeftModel.from_pretrained(resized(base, rows), folder).eval()
    return loaded(IDS).logits[0, -1].detach().clone()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    shutil.rmtree(ADAPTERS, ignore_errors=True)
    make_tied_base()
    logits = {name: record(name, *case) for name, case in CASES.items()}
    save_file(logits, ADAPTERS / "expected.safetensors")
