"""Records what TRL's own trainers compute on a tiny model, for preference_parity_test.cpp.

Usage: ./run peer tests/parity/make_preference_golden.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import datasets
import peft
import tokenizers
import torch
import transformers as hf
import trl
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "golden/preferences"
STEPS, MAX_LENGTH = 20, 44
Row = dict[str, Any]

TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}{% if mood %}{{ mood }}{% endif %}"
    "{% for m in messages %}{{ '<|turn|>' + m.role + '\n' + m.content + eos_token + '\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|turn|>assistant\n' }}{% endif %}"
)
TRIPLES = [
    ("The sky is", " blue.", " green, or so they say."),
    ("The sea is", " wet and salty.", " wet and sweet."),
    ("Name a fruit:", " a pear", " a chair"),
    ("Two and two make", " four.", " five, or six, or seven, or eight, or nine, or ten, or more."),
    # The prompt's last token merges with the answer's first.
    ("The cat sat on th", "e mat.", "at hat."),
    ("Où est le caf", "é ?", "è ?"),
    ("Say yes:", " yes", " yes yes"),
    ("Snow is", " cold.</s>", " hot."),
]


def user(text: str) -> Row:
    return {"role": "user", "content": text}


def answer(text: str) -> Row:
    return {"role": "assistant", "content": text.strip().removesuffix("</s>")}


def layouts() -> dict[str, list[Row]]:
    earlier = [{"role": "system", "content": "Be brief."}, user("Hi"), answer("Hello")]
    tools = json.dumps([{"type": "function", "function": {"name": "look"}}])
    chats = [([user(p)], [answer(c)], [answer(r)]) for p, c, r in TRIPLES]
    return {
        "standard": [{"prompt": p, "chosen": c, "rejected": r} for p, c, r in TRIPLES],
        "standard_rendered": [
            {"prompt": "<s>" + p, "chosen": c, "rejected": r} for p, c, r in TRIPLES[:2]
        ],
        "standard_implicit": [{"chosen": p + c, "rejected": p + r} for p, c, r in TRIPLES],
        "conversational": [
            {"prompt": p, "chosen": c, "rejected": r, "margin": i / 4}
            for i, (p, c, r) in enumerate(chats)
        ],
        "conversational_implicit": [
            {"chosen": earlier + p + c, "rejected": earlier + p + r + p + r} for p, c, r in chats
        ],
        "tools": [
            {"prompt": p, "chosen": c, "rejected": r, "tools": tools}
            | {"chat_template_kwargs": {"mood": "calm"}}
            for p, c, r in chats
        ],
    }


def make_tokenizer() -> Any:
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    texts = [p + c + r for p, c, r in TRIPLES] + ["user assistant"] * 9
    core.train_from_iterator(
        texts,
        tokenizers.trainers.BpeTrainer(
            vocab_size=290,
            special_tokens=["<pad>", "<s>", "</s>", "<|turn|>"],
            initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        ),
    )
    core.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A $B:0", special_tokens=[("<s>", 1)]
    )
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, chat_template=TEMPLATE, **special)


def make_models(tokenizer: Any) -> None:
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 256}
    sizes |= {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    for name, kind, more in [
        ("policy", hf.LlamaForCausalLM, {"tie_word_embeddings": True}),
        ("scorer", hf.LlamaForSequenceClassification, {"num_labels": 1}),
    ]:
        kind(hf.LlamaConfig(initializer_range=0.2, **sizes, **more)).save_pretrained(FOLDER / name)
        tokenizer.save_pretrained(FOLDER / name)


def trainer_for(base: str, rows: list[Row], settings: Row, adapter: Path | None = None) -> Any:
    is_policy = base == "policy"
    kind = hf.AutoModelForCausalLM if is_policy else hf.AutoModelForSequenceClassification
    model = kind.from_pretrained(FOLDER / base)
    if adapter:
        model = peft.PeftModel.from_pretrained(model, adapter, is_trainable=True)
    config = (trl.DPOConfig if is_policy else trl.RewardConfig)(
        tempfile.mkdtemp(),
        max_steps=STEPS,
        per_device_train_batch_size=4,
        train_sampling_strategy="sequential",
        learning_rate=3e-3,
        adam_epsilon=1e-4,
        lr_scheduler_type="constant",
        max_grad_norm=0,
        logging_steps=1,
        save_strategy="no",
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        disable_tqdm=True,
        **({"max_length": MAX_LENGTH} | settings),
    )
    trainer = (trl.DPOTrainer if is_policy else trl.RewardTrainer)(
        model,
        args=config,
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=hf.AutoTokenizer.from_pretrained(FOLDER / base),
    )
    trainer.remove_callback(hf.PrinterCallback)
    return trainer


def record_tokens() -> None:
    expected = {}
    for name, rows in layouts().items():
        lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
        (FOLDER / f"{name}.jsonl").write_text("".join(lines))
        dpo, reward = (
            trainer_for(base, rows, {"max_length": None}).train_dataset
            for base in ("policy", "scorer")
        )
        expected[name] = {
            "dpo": [[row[f"{key}_ids"] for key in ("prompt", "chosen", "rejected")] for row in dpo],
            "reward_model": [[row["chosen_ids"], row["rejected_ids"]] for row in reward],
        }
    (FOLDER / "tokens.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def make_adapter(base: str, folder: Path, is_new: bool) -> None:
    """Tactus starts from this file too, since it would draw another A."""
    kind, task = hf.AutoModelForCausalLM, "CAUSAL_LM"
    if base == "scorer":
        kind, task = hf.AutoModelForSequenceClassification, "SEQ_CLS"
    targets = ["q_proj", "v_proj", "down_proj"]
    config = peft.LoraConfig(
        task_type=task, r=3, lora_alpha=5, target_modules=targets, init_lora_weights=is_new
    )
    peft.get_peft_model(kind.from_pretrained(FOLDER / base), config).save_pretrained(folder)
    (folder / "README.md").unlink()
    stored = json.loads((folder / "adapter_config.json").read_text())
    stored |= {"base_model_name_or_path": f"../{base}", "target_modules": targets}
    (folder / "adapter_config.json").write_text(json.dumps(stored, indent=2) + "\n")


def record_run(name: str, base: str, settings: Row, adapter: str | None = None) -> None:
    if adapter:
        make_adapter(base, FOLDER / name, is_new=adapter == "new")
    rows = layouts()["conversational"]
    trainer = trainer_for(base, rows, settings, FOLDER / name if adapter else None)
    trained = {}
    for key, weight in trainer.model.named_parameters():
        for part in ("base_model.model.", ".modules_to_save", ".default"):
            key = key.replace(part, "")
        if weight.requires_grad:
            trained[key] = weight
    golden = {}

    class FirstGradients(hf.TrainerCallback):
        def on_pre_optimizer_step(self, _args: Any, state: Any, *_: Any, **__: Any) -> None:
            if state.global_step == 0:
                golden.update({f"grad/{key}": each.grad.clone() for key, each in trained.items()})

    trainer.add_callback(FirstGradients())
    trainer.train()
    golden |= {f"final/{key}": each.detach() for key, each in trained.items()}
    for ours, theirs in FIGURES[base].items():
        steps = trainer.state.log_history[:STEPS]
        golden[f"logged/{ours}"] = torch.tensor([step[theirs] for step in steps])
    save_file(golden, FOLDER / f"{name}.safetensors")


FIGURES = {
    "policy": {
        "loss": "loss",
        "reward_accuracy": "rewards/accuracies",
        "reward_margin": "rewards/margins",
        "chosen_reward": "rewards/chosen",
        "rejected_reward": "rewards/rejected",
        "chosen_log_prob": "logps/chosen",
        "rejected_log_prob": "logps/rejected",
    },
    "scorer": {key: key for key in ("loss", "accuracy", "margin", "mean_reward")},
}

if __name__ == "__main__":
    torch.manual_seed(0)
    datasets.disable_progress_bars()
    shutil.rmtree(FOLDER, ignore_errors=True)
    make_models(make_tokenizer())
    record_tokens()
    with_sft = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1, 0.3]}
    record_run("sigmoid", "policy", {})
    record_run("ipo", "policy", {"loss_type": ["ipo"], "beta": 0.4})
    record_run("sft", "policy", with_sft)
    record_run("new_adapter", "policy", with_sft, "new")
    record_run("trained_adapter", "policy", {}, "trained")
    record_run("reward", "scorer", {"max_length": None})
    centered = {"max_length": None, "center_rewards_coefficient": 0.05}
    record_run("reward_adapter", "scorer", centered, "trained")
