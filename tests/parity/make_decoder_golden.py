"""Records what transformers computes for a small model of each decoder family.

Usage: ./run peer tests/parity/make_decoder_golden.py
"""

import torch
import transformers as hf
from make_bert_golden import FOLDER, LONGEST, VOCAB_SIZE, make_batch, perturbed, record_training
from make_family_golden import HEADS, record_head
from safetensors.torch import save_file

END = 3
SHARED = {"vocab_size": VOCAB_SIZE, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": END}
LLAMA = {
    "hidden_size": 24,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 19,
    "num_hidden_layers": 2,
    "max_position_embeddings": 128,
}
# Of its three pairs in a head, one is left alone, one is blended and one is slowed fully.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 50.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 40,
}
SETTINGS = {
    "gpt2": {"n_embd": 12, "n_head": 3, "n_layer": 2, "n_positions": 128}
    | dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], 0.0),
    "llama": LLAMA | {"rope_parameters": LLAMA3_ROPE, "mlp_bias": True},
    "qwen2": LLAMA | {"num_key_value_heads": 1, "tie_word_embeddings": True},
    "qwen3": LLAMA | {"head_dim": 16, "num_attention_heads": 2, "num_key_value_heads": 1},
}


def causal_batch():
    """Some tokens do not count, as in a chat."""
    batch = make_batch()
    counts = batch["attention_mask"] & (torch.rand(batch["labels"].shape) < 0.8)
    return batch | {"labels": batch["input_ids"].masked_fill(~counts, -100)}


def before_labels(batch):
    return torch.nn.functional.pad(batch["labels"][:, 1:] != -100, (0, 1))


def record_generation(model):
    """The longest outgrows the cache's first room."""
    golden = {}
    for number, length in enumerate((1, 7, LONGEST)):
        prompt = torch.randint(END + 2, VOCAB_SIZE, (1, length))
        written = model.eval().generate(prompt, max_new_tokens=90, do_sample=False)
        golden |= {f"prompt/{number}": prompt[0], f"greedy/{number}": written[0, length:]}
    return golden


def main():
    for family, settings in SETTINGS.items():
        torch.manual_seed(0)
        folder = FOLDER.parent / family
        config = hf.AutoConfig.for_model(family, **SHARED, **settings)
        model = perturbed(hf.AutoModelForCausalLM.from_config(config, attn_implementation="eager"))
        golden = record_generation(model)
        golden |= record_training(model.train(), folder, causal_batch, before_labels)
        # Qwen's heads are Llama's.
        for task, (kind, labels_of) in HEADS.items() if not family.startswith("qwen") else ():
            head = record_head(kind, folder, labels_of)
            golden |= {f"{task}/{key}": value for key, value in head.items()}
        save_file(golden, folder / "expected.safetensors")


if __name__ == "__main__":
    main()
