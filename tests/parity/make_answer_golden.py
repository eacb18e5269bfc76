"""Writes golden/answers.json: what lm-eval's GSM8K task and a reward model make of some answers.

./run peer tests/parity/make_answer_golden.py
"""

import json
import pathlib
from typing import Any

import lm_eval
import torch
import transformers
import trl
import yaml
from lm_eval.api.metrics import exact_match_hf_evaluate
from lm_eval.filters.extraction import RegexFilter

TASK = pathlib.Path(lm_eval.__file__).parent / "tasks/gsm8k/gsm8k.yaml"
GOLDEN = pathlib.Path(__file__).parent / "golden"
RESULTS = ["18", "1,200", "1200", "-7", "7", "2.5"]
ANSWERS = [
    "",
    "I cannot tell",
    "18",
    " 7",
    "She makes 9 * 2 = $18",
    "She makes $18.",
    "It is 18 dollars a day, not 7",
    "9 * 2 = <<9*2=18>>18\n#### 18",
    "#### 7\nQuestion 18",
    "#### 1,200",
    "#### 1200.",
    "#### -7",
    "#### $18",
    "That is $1,200 in all",
    "It falls to -7 degrees",
    "He owes -$7",
    "**18**",
    "\\boxed{1200}",
    "2.5 hours",
    "25 hours",
    "It is 118",
    "It is 7%",
]


def is_right(task: dict[str, Any], name: str, answer: str, expected: str) -> bool:
    step = next(each for each in task["filter_list"] if each["name"] == name)["filter"][0]
    extractor = RegexFilter(step["regex_pattern"], step.get("group_select", 0))
    found = next(iter(next(iter(extractor.apply([[answer]], [{}])))))
    metric = task["metric_list"][0]
    keys = {key: metric[key] for key in ["regexes_to_ignore", "ignore_case", "ignore_punctuation"]}
    return bool(exact_match_hf_evaluate([found], [expected], **keys)["exact_match"])


def judged(prompt: str | list[dict[str, str]]) -> dict[str, Any]:
    """As GRPOTrainer does, with the model of make_preference_golden.py."""
    folder = GOLDEN / "preferences/scorer"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    answers = ["e cat sat.", "No one", ""]
    rewards = []
    for answer in answers:
        if isinstance(prompt, str):
            text = prompt + answer
        else:
            chat = {"messages": [*prompt, {"role": "assistant", "content": answer}]}
            text = trl.apply_chat_template(chat, tokenizer)["text"]
        with torch.inference_mode():
            inputs = tokenizer(text=[text], return_tensors="pt", add_special_tokens=False)
            rewards.append(model(**inputs).logits[0, 0].item())
    return {"prompt": prompt, "answers": answers, "rewards": rewards}


def main() -> None:
    task = yaml.safe_load(TASK.read_text())
    expected = [f"It takes 3 steps.\n#### {result}" for result in RESULTS]
    golden: dict[str, Any] = {
        "expected": expected,
        "strict_pattern": task["filter_list"][0]["filter"][0]["regex_pattern"],
    }
    # For each answer, a 1 for each expected answer that it matches.
    for name in ["strict-match", "flexible-extract"]:
        golden[name] = {
            answer: "".join(str(int(is_right(task, name, answer, each))) for each in expected)
            for answer in ANSWERS
        }
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who sat?"}]
    golden["reward_model"] = [judged("Who sat? Th"), judged(turns)]
    (GOLDEN / "answers.json").write_text(json.dumps(golden, indent=1) + "\n")


if __name__ == "__main__":
    main()
