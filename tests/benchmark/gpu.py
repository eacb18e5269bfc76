"""Times BERT-base in bf16 on one GPU, in Tactus and in transformers, and prints a Markdown table.

Usage: python3 tests/benchmark/gpu.py TACTUS

Both train on full windows of random words, so it needs no data. --small tries it out on a CPU.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
SMALL = {"num_hidden_layers": 1, "hidden_size": 48, "intermediate_size": 96, "vocab_size": 500}
WARM_UP_STEPS, MASKED_SHARE = 10, 0.15


class Work:
    def __init__(self, small):
        self.sizes = SMALL if small else {}
        self.config = BertConfig(**self.sizes)
        self.device = "cpu" if small else "cuda"
        self.batch_size, self.length, self.steps = (2, 16, 15) if small else (64, 512, 40)
        self.tokens = self.batch_size * self.length

    def flops_per_token(self):
        """As speed_monitor counts them."""
        config, width = self.config, self.config.hidden_size
        layer = 4 * width**2 + 2 * width * config.intermediate_size + 2 * width * self.length
        head = MASKED_SHARE * width * (width + config.vocab_size)
        return 6 * (config.num_hidden_layers * layer + head)

    def now(self):
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()


def matmul_rate(work):
    side = 8192 if work.device == "cuda" else 256
    a, b = torch.randn(2, side, side, device=work.device, dtype=torch.bfloat16)
    rates = []
    for _ in range(5):
        start = work.now()
        for _ in range(20):
            a @ b
        rates.append(20 * 2 * side**3 / (work.now() - start))
    return statistics.median(rates)


def write_recipe(work, folder):
    words = [f"w{index}" for index in range(work.config.vocab_size - len(SPECIAL))]
    (folder / "vocab.txt").write_text("\n".join(SPECIAL + words) + "\n")
    (folder / "text.txt").write_text(" ".join(random.choices(words, k=work.tokens * work.steps)))
    lines = [f"model.{key} = {size}" for key, size in work.sizes.items()] + [
        f'run = {{device = "{work.device}", precision = "bf16"}}',
        'tokenizer.vocab = "vocab.txt"',
        f'data.train = {{files = "text.txt", max_length = {work.length}}}',
        f'train = {{max_duration = "{work.steps}ba", batch_size = {work.batch_size}}}',
        "optimizer.lr = 1e-4",
        'algorithms = [{type = "gradient_clipping"}]',
        'callbacks = [{type = "checkpoint_saver", enabled = false}]',
        'log.level = "warning"',
    ]
    (folder / "recipe.toml").write_text("\n".join(lines))


def tactus_runner(work, program, folder, *assignments):
    def run():
        out = Path(tempfile.mkdtemp(dir=folder))
        flags = [f"--set={each}" for each in (f"run.dir={out}", *assignments)]
        command = [program, "train", folder / "recipe.toml", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        steps = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
        first, last = steps[WARM_UP_STEPS - 1], steps[-1]
        assert last["loss"] is not None, "Tactus diverged"
        return (last["token"] - first["token"]) / (last["seconds"] - first["seconds"])

    return run


def transformers_runner(work, compiled):
    """Its head runs on a fixed number of masked positions, so nothing waits or recompiles."""
    model = BertForMaskedLM(work.config).to(work.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    shape = (work.steps, work.batch_size, work.length)
    batches = torch.randint(len(SPECIAL), work.config.vocab_size, shape, device=work.device)
    masked = torch.randperm(work.tokens, device=work.device)[: round(MASKED_SHARE * work.tokens)]

    def loss_of(ids):
        inputs = ids.flatten().index_fill(0, masked, SPECIAL.index("[MASK]")).view_as(ids)
        hidden = model.bert(input_ids=inputs).last_hidden_state.flatten(0, 1)
        return torch.nn.functional.cross_entropy(model.cls(hidden[masked]), ids.flatten()[masked])

    forward = torch.compile(loss_of) if compiled else loss_of

    def run():
        for step, ids in enumerate(batches):
            if step == WARM_UP_STEPS:
                start = work.now()
            with torch.autocast(work.device, torch.bfloat16):
                loss = forward(ids)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        rate = (work.steps - WARM_UP_STEPS) * work.tokens / (work.now() - start)
        torch.cuda.empty_cache()
        return rate

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tactus", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_args()
    work = Work(arguments.small)

    with tempfile.TemporaryDirectory() as name:
        write_recipe(work, Path(name))
        own = (work, arguments.tactus.resolve(), Path(name))
        runners = {
            "transformers, eager": transformers_runner(work, compiled=False),
            "transformers, compiled": transformers_runner(work, compiled=True),
            "Tactus": tactus_runner(*own),
            "Tactus, low_precision_layernorm": tactus_runner(
                *own, "algorithms.low_precision_layernorm={}"
            ),
            "Tactus, deterministic": tactus_runner(*own, "run.deterministic=true"),
        }
        rounds = [{name: run() for name, run in runners.items()} for _ in range(arguments.runs)]

    rates = {name: [each[name] for each in rounds] for name in runners}
    peer = max(statistics.median(rates[name]) for name in rates if name.startswith("transformers"))
    limit = matmul_rate(work)
    card = torch.cuda.get_device_name() if work.device == "cuda" else "the CPU"
    print(f"On {card}, whose bf16 matmul rate is {limit / 1e12:.3g} TFLOP/s:\n")
    print("| Program | Tokens/s | ÷ the faster peer | Share of that rate |\n|---|---|---|---|")
    for name, each in rates.items():
        median = statistics.median(each)
        print(
            f"| {name} | {median:,.0f} ({min(each):,.0f}–{max(each):,.0f}) "
            f"| {median / peer:.2f}× | {median * work.flops_per_token() / limit:.0%} |"
        )


if __name__ == "__main__":
    main()
