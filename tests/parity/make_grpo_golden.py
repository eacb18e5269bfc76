"""Records what TRL's GRPOTrainer makes of given rollouts, for grpo_parity_test.cpp.

The answers and their rewards are drawn at random, so that Tactus can be handed the same. Some
groups have equal rewards, and in one rollout all have.

Usage: ./run peer tests/parity/make_grpo_golden.py
"""

import random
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

GOLDEN = Path(__file__).parent / "golden"
STEPS = 20
PROMPTS, GENERATIONS, MAX_NEW_TOKENS = 3, 4, 7
FIRST_WORD, WORDS, END = 5, 53, 3
REWARD_WEIGHTS = [1.0, 0.5]
EQUAL_ROLLOUT = 2
# It is a later update of its rollout, so that ratios are clipped and an adapter has moved.
GRADIENT_STEP = 3

CASES: dict[str, dict[str, Any]] = {
    "default": {},
    "updates": {
        "num_iterations": 4,
        "epsilon": 0.1,
        "epsilon_high": 0.15,
        "temperature": 0.7,
        "scale_rewards": "batch",
        "mask_truncated_completions": True,
    },
    "lora": {"num_iterations": 2, "beta": 0.3, "scale_rewards": "none"},
}
FIGURES = (
    "reward",
    "reward_std",
    "rewards/first/mean",
    "rewards/second/std",
    "completions/mean_length",
    "completions/min_length",
    "completions/clipped_ratio",
)
STEP_FIGURES = ("clip_ratio/low_mean", "clip_ratio/high_mean", "clip_ratio/region_mean", "kl")


def random_words(count: int) -> list[int]:
    return [random.randrange(FIRST_WORD, WORDS) for _ in range(count)]


def random_answer() -> list[int]:
    length = random.randint(0, MAX_NEW_TOKENS + 1)
    return (random_words(length) + [END])[:MAX_NEW_TOKENS]


def random_group_rewards(are_equal: bool) -> list[list[float]]:
    rewards = [[float(random.random() < 0.5), random.random()] for _ in range(GENERATIONS)]
    return [rewards[0]] * GENERATIONS if are_equal else rewards


def make_tokenizer() -> Any:
    words = (GOLDEN / "llama/vocab.txt").read_text().split()
    table = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}))
    table.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=table, pad_token="[PAD]", bos_token="[CLS]", eos_token="[SEP]"
    )


def trained_parameters(model: Any) -> dict[str, torch.Tensor]:
    return {
        name.removeprefix("base_model.model.").replace(".default", ""): parameter
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }


def padded(lists: list[list[int]]) -> torch.Tensor:
    width = max(map(len, lists))
    return torch.tensor([ids + [-1] * (width - len(ids)) for ids in lists], dtype=torch.int8)


class Recorder(trl.GRPOTrainer):
    """Takes its answers from a list, and keeps its losses and one step's gradients."""

    answers: list[list[int]]
    losses: list[float]
    gradients: dict[str, torch.Tensor]

    def _generate_single_turn(self, prompt_ids: list[list[int]], *_: Any) -> Any:
        count = len(prompt_ids)
        taken, self.answers = self.answers[:count], self.answers[count:]
        return taken, None, None

    def training_step(self, *arguments: Any) -> torch.Tensor:
        loss: torch.Tensor = super().training_step(*arguments)
        if len(self.losses) == GRADIENT_STEP:
            parameters = trained_parameters(self.model).items()
            self.gradients = {name: p.grad.clone() for name, p in parameters if p.grad is not None}
        self.losses.append(loss.item())
        return loss


def reward_function(name: str, values: list[float]) -> Any:
    remaining = iter(values)

    def reward(completions: list[str], **_: Any) -> list[float]:
        return [next(remaining) for _ in completions]

    reward.__name__ = name
    return reward


def record(case: str, folder: str) -> dict[str, torch.Tensor]:
    settings = CASES[case]
    groups = STEPS // settings.get("num_iterations", 1) * PROMPTS
    prompts = [random_words(random.randint(1, 6)) for _ in range(groups)]
    answers = [random_answer() for _ in range(groups * GENERATIONS)]
    rewards = [
        pair
        for group in range(groups)
        for pair in random_group_rewards(group // PROMPTS == EQUAL_ROLLOUT or group % 4 == 1)
    ]

    adapter = peft.LoraConfig(r=3, lora_alpha=5, target_modules=["q_proj", "v_proj", "down_proj"])
    trainer = Recorder(
        model=hf.AutoModelForCausalLM.from_pretrained(GOLDEN / "llama"),
        reward_funcs=[
            reward_function(name, [pair[i] for pair in rewards])
            for i, name in enumerate(("first", "second"))
        ],
        train_dataset=datasets.Dataset.from_dict(
            {"prompt": [" ".join(f"w{word}" for word in prompt) for prompt in prompts]}
        ),
        processing_class=make_tokenizer(),
        peft_config=adapter if case == "lora" else None,
        args=trl.GRPOConfig(
            output_dir=folder,
            use_cpu=True,
            bf16=False,
            max_steps=STEPS,
            per_device_train_batch_size=PROMPTS * GENERATIONS,
            num_generations=GENERATIONS,
            max_completion_length=MAX_NEW_TOKENS,
            reward_weights=REWARD_WEIGHTS,
            shuffle_dataset=False,
            optim="adamw_torch",
            learning_rate=1e-2 if case == "lora" else 2e-3,
            adam_epsilon=1e-4,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **settings,
        ),
    )
    trainer.remove_callback(hf.PrinterCallback)
    trainer.answers, trainer.losses = answers, []
    parameters = trained_parameters(trainer.model)
    golden = {f"initial/{n}": p.detach().clone() for n, p in parameters.items() if "lora" in n}
    trainer.train()

    golden |= {f"grad/{name}": gradient for name, gradient in trainer.gradients.items()}
    golden |= {f"final/{name}": parameter.detach() for name, parameter in parameters.items()}
    for key in FIGURES + STEP_FIGURES:
        if values := [line[key] for line in trainer.state.log_history if key in line]:
            golden[f"figures/{key}"] = torch.tensor(values)
    return golden | {
        "prompts": padded(prompts),
        "answers": padded(answers),
        "rewards": torch.tensor(rewards),
        "losses": torch.tensor(trainer.losses),
    }


def main() -> None:
    (GOLDEN / "grpo").mkdir(exist_ok=True)
    for case in CASES:
        random.seed(0)
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            golden = record(case, folder)
        save_file(golden, GOLDEN / "grpo" / f"{case}.safetensors")
        print(case, {k: v.tolist() for k, v in golden.items() if k.endswith(("region_mean", "kl"))})


if __name__ == "__main__":
    main()
