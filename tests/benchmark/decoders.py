"""Times pretraining, LoRA and generation beside transformers and PEFT, and prints a Markdown table.

Each peer runs once. The fastest then takes turns with Tactus. It downloads two models.

Usage: ./run peer tests/benchmark/decoders.py DATA
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import transformers as hf
from compare import KEEP_MEMORY, ONEDNN, Measurement, output_of
from tables import print_heads, print_row, spread
from workload import HERE, ROOT, TACTUS, read_metrics

GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_DROPOUT = dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], 0.0)
LIBRARIES = {"MKL": KEEP_MEMORY, "oneDNN": KEEP_MEMORY | ONEDNN}


def run(command, settings=None):
    """Its output, and its peak memory in MiB."""
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | (settings or {})
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status != 0:
            sys.exit(f"{command} failed:\n{log.read()}")
        return log.read(), usage.ru_maxrss / 1024


def run_peer(task, library):
    return run([sys.executable, HERE / "decoder_peer.py", json.dumps(task)], LIBRARIES[library])


def paragraphs_in(text):
    lines = [line.strip() for line in text.read_text().splitlines()]
    return [line for line in lines if " . " in line]


class Training:
    """A subclass sets `task`, `samples`, `batch_size`, `steps`, `layouts` and `assignments`."""

    WARM_UP = 2

    def __init__(self, scratch):
        self.scratch = scratch

    def peers(self):
        return [{"layout": layout} for layout in self.layouts]

    def measure(self, peer=None, library=None):
        out = tempfile.mkdtemp(dir=self.scratch)
        size = self.batch_size
        batches = [self.samples[step * size : (step + 1) * size] for step in range(self.steps)]
        if peer:
            file = self.scratch / "batches.json"
            file.write_text(json.dumps(batches))
            _, memory = run_peer(self.task | peer | {"batches": str(file), "out": out}, library)
        else:
            settings = [f"run.dir={out}", f"train.max_duration={self.steps}ba"]
            settings += [f"train.batch_size={size}", f"model.from={self.task['model']}"]
            settings = [f"--set={each}" for each in settings + self.assignments]
            _, memory = run([TACTUS, "train", HERE / "decoder.toml", *settings])
        steps = read_metrics(out)
        first, last = steps[self.WARM_UP - 1], steps[-1]
        tokens = sum(len(ids) for batch in batches[self.WARM_UP :] for ids, _ in batch)
        if last["token"] - first["token"] != tokens:
            sys.exit(f"{peer or 'Tactus'} trained on other tokens")
        self.check_losses([step["loss"] for step in steps])
        return Measurement(tokens / (last["seconds"] - first["seconds"]), memory)


class Pretraining(Training):
    layouts = ("padded",)

    def __init__(self, scratch, text, model, sizes, batch_size, length, steps):
        super().__init__(scratch)
        self.task, self.batch_size = {"model": model, "sizes": sizes, "lora": None}, batch_size
        self.steps = self.WARM_UP + steps
        ids = hf.PreTrainedTokenizerFast.from_pretrained(model)(text.read_text()).input_ids
        windows = [ids[at : at + length] for at in range(0, len(ids), length)]
        self.samples = [(window, window) for window in windows]
        self.assignments = [f"model.{key}={value}" for key, value in sizes.items()]
        self.assignments += ["model.weights=false", f"data.train.files={text}"]
        self.assignments += [f"data.train.max_length={length}"]

    def check_losses(self, losses):
        if not losses[-1] < losses[0]:
            sys.exit("a run did not learn")


class Lora(Training):
    """Each chat asks for the rest of a paragraph, given its first sentence."""

    layouts, batch_size, steps = ("one by one", "padded", "packed"), 8, Training.WARM_UP + 3

    def __init__(self, scratch, text):
        super().__init__(scratch)
        self.task = {"model": SMOLLM2, "sizes": {}, "lora": {"rank": 16, "alpha": 32}}
        chats = scratch / "chats.jsonl"
        with chats.open("w") as file:
            for paragraph in paragraphs_in(text)[: self.batch_size * self.steps]:
                start, rest = paragraph.split(" . ", 1)
                print(json.dumps({"prompt": f"Go on: {start} .", "completion": rest}), file=file)
        lines = output_of([TACTUS, "tokenize", SMOLLM2, "--chat", "--json", "--input", chats])
        rows = [json.loads(line) for line in lines.splitlines()]
        self.samples = [(row["ids"], row["labels"]) for row in rows]
        self.assignments = ["data.train.type=chat", f"data.train.files={chats}"]
        self.assignments += ["algorithms.lora={rank=16, alpha=32}"]
        # As recipes/llama/chat_lora.toml has them.
        self.assignments += ["train.microbatch_size=2", "model.recompute_gelu=true"]
        self.first_loss = None

    def check_losses(self, losses):
        self.first_loss = self.first_loss or losses[0]
        if abs(losses[0] - self.first_loss) > 1e-3:
            sys.exit(f"the first losses differ: {losses[0]} and {self.first_loss}")


class Generation:
    NEW_TOKENS = 64

    def __init__(self, _, text, model, count):
        starts = [each.split() for each in paragraphs_in(text)[:count]]
        prompts = [" ".join(words[: 12 + 3 * i]) for i, words in enumerate(starts)]
        self.task = {"model": model, "prompts": prompts, "new_tokens": self.NEW_TOKENS}
        self.expected = None

    def peers(self):
        return [{}]

    def measure(self, peer=None, library=None):
        if peer:
            output, memory = run_peer(self.task | peer, library)
        else:
            flags = ["--json", f"--max-new-tokens={self.NEW_TOKENS}"]
            output, memory = run(
                [TACTUS, "generate", self.task["model"], *flags, *self.task["prompts"]]
            )
        ids = [json.loads(line)["ids"] for line in output.splitlines() if line.startswith("{")]
        self.expected = self.expected or ids
        if ids != self.expected:
            sys.exit(f"{peer or 'Tactus'} wrote other tokens")
        seconds = float(re.search(r"tokens in ([\d.]+) s", output)[1])
        return Measurement(sum(map(len, ids)) / seconds, memory)


SMALL = NO_DROPOUT | {"n_layer": 4, "n_embd": 256, "n_head": 4, "n_inner": 1024}
WORKLOADS = {
    "pretrain-small": (Pretraining, GPT2, SMALL, 8, 256, 4),
    "pretrain-gpt2": (Pretraining, GPT2, NO_DROPOUT, 1, 1024, 2),
    "pretrain-smollm2": (Pretraining, SMOLLM2, {}, 1, 1024, 2),
    "lora-smollm2": (Lora,),
    "generate-gpt2-1": (Generation, GPT2, 1),
    "generate-gpt2-8": (Generation, GPT2, 8),
    "generate-smollm2-1": (Generation, SMOLLM2, 1),
    "generate-smollm2-8": (Generation, SMOLLM2, 8),
}


def fastest_peer(workload):
    """The better library, then the best layout with it, and then that layout compiled."""
    tried = []

    def best_after(*candidates):
        for peer, library in candidates:
            result = workload.measure(peer, library)
            print(f"  {peer}, {library}: {result}", file=sys.stderr)
            tried.append((result.rate, peer, library))
        return max(tried, key=lambda each: each[0])[1:]

    first, *others = [peer | {"is_compiled": False} for peer in workload.peers()]
    _, library = best_after(*((first, library) for library in LIBRARIES))
    peer, _ = best_after(*((other, library) for other in others))
    return best_after((peer | {"is_compiled": True}, library))


def race(workload, runs):
    peer, library = fastest_peer(workload)
    turns = [(workload.measure(peer, library), workload.measure()) for _ in range(runs)]
    (their_rates, their_memory), (our_rates, our_memory) = (
        zip(*side, strict=True) for side in zip(*turns, strict=True)
    )
    kind = ["compiled" if peer["is_compiled"] else "eager", library]
    kind += [peer["layout"]] if len(workload.peers()) > 1 else []
    ours, theirs = statistics.median(our_memory), statistics.median(their_memory)
    return [
        f"{', '.join(kind)}: {spread(their_rates)}",
        spread(our_rates),
        f"**{statistics.median(our_rates) / statistics.median(their_rates):.2f}×**",
        f"{ours:,.0f} / {theirs:,.0f} = {ours / theirs:.0%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    text = arguments.data.resolve() / "wikitext-2/wiki.valid.raw"
    subprocess.run([ROOT / "run", "build", "onednn_sgemm"], check=True)
    # torch.compile needs a compiler.
    os.environ["CXX"] = output_of([ROOT / "run", "with", "printenv", "CXX"])

    print_heads(["Tokens/s", "Fastest peer", "Tactus", "Ratio", "Peak MiB, Tactus / that peer"])
    for name in arguments.workloads:
        kind, *settings = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as scratch:
            print_row([name, *race(kind(Path(scratch), text, *settings), arguments.runs)])


if __name__ == "__main__":
    main()
