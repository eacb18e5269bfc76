"""Times LoRA and generation beside transformers and PEFT, and prints a Markdown table.

It downloads two models. compare.py times pretraining, with a class from here.

Usage: ./run peer tests/benchmark/decoders.py DATA [--workloads NAME…]
"""

import json
import re
import sys
import tempfile

import transformers as hf
from flops import step_flops
from processes import KEEP_MEMORY, ONEDNN, Measurement, output_of, run
from turns import TIMED_STEPS, WARM_UP, main, rate_of
from workload import HERE, TACTUS, read_metrics

TEXT = "wikitext-2/wiki.valid.raw"
GPT2, SMOLLM2 = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_DROPOUT = dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], 0.0)
LIBRARIES = {"MKL": KEEP_MEMORY, "oneDNN": KEEP_MEMORY | ONEDNN}


class Workload:
    layouts = ("padded",)
    flops_per_token = baseline = None

    def candidates(self, best):
        """The better library, then the best layout with it, and then that layout compiled."""
        first, *others = self.layouts
        yield from ({"mode": "eager", "library": each, "layout": first} for each in LIBRARIES)
        yield from (best() | {"layout": layout} for layout in others)
        yield best() | {"mode": "compiled"}

    def run_peer(self, peer, **more):
        task = self.task | more | {"is_compiled": peer["mode"] == "compiled"}
        command = [sys.executable, HERE / "decoder_peer.py", json.dumps(task)]
        return run(command, LIBRARIES[peer["library"]])


def paragraphs_in(text):
    lines = [line.strip() for line in text.read_text().splitlines()]
    return [line for line in lines if " . " in line]


class Training(Workload):
    """A subclass sets `task`, `samples`, `batch_size` and `assignments`."""

    def __init__(self, scratch):
        self.scratch = scratch

    def measure(self, peer, steps):
        out = tempfile.mkdtemp(dir=self.scratch)
        size, steps = self.batch_size, WARM_UP + steps
        batches = [self.samples[step * size : (step + 1) * size] for step in range(steps)]
        if peer:
            file = self.scratch / "batches.json"
            file.write_text(json.dumps(batches))
            _, memory = self.run_peer(peer, batches=str(file), out=out, layout=peer["layout"])
        else:
            settings = [f"run.dir={out}", f"train.max_duration={steps}ba"]
            settings += [f"train.batch_size={size}", f"model.from={self.task['model']}"]
            settings = [f"--set={each}" for each in settings + self.assignments]
            _, memory = run([TACTUS, "train", HERE / "decoder.toml", *settings])
        metrics = read_metrics(out)
        self.check_losses([step["loss"] for step in metrics])
        tokens = sum(len(ids) for batch in batches[WARM_UP:] for ids, _ in batch)
        return rate_of(metrics, tokens, memory)


class Pretraining(Training):
    def __init__(self, data, scratch, model, sizes, batch_size, length):
        super().__init__(scratch)
        text = data / TEXT
        self.task, self.batch_size = {"model": model, "sizes": sizes, "lora": None}, batch_size
        config = hf.AutoConfig.from_pretrained(model, **sizes)
        self.flops_per_token = step_flops(config, [length], length - 1) / length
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

    layouts, batch_size = ("one by one", "padded", "packed"), 8

    def __init__(self, data, scratch):
        super().__init__(scratch)
        self.task = {"model": SMOLLM2, "sizes": {}, "lora": {"rank": 16, "alpha": 32}}
        chats = scratch / "chats.jsonl"
        with chats.open("w") as file:
            for paragraph in paragraphs_in(data / TEXT)[
                : self.batch_size * (WARM_UP + TIMED_STEPS)
            ]:
                start, rest = paragraph.split(" . ", 1)
                print(json.dumps({"prompt": f"Go on: {start} .", "completion": rest}), file=file)
        lines = output_of([TACTUS, "tokenize", SMOLLM2, "--chat", "--json", "--input", chats])
        rows = [json.loads(line) for line in lines.splitlines()]
        self.samples = [(row["ids"], row["labels"]) for row in rows]
        self.assignments = ["data.train.type=chat", f"data.train.files={chats}"]
        self.assignments += ["algorithms.lora={rank=16, alpha=32}"]
        # Both sides get the same microbatches.
        self.assignments += ["train.microbatch_size=2", "model.recompute_gelu=true"]
        self.first_loss = None

    def check_losses(self, losses):
        self.first_loss = self.first_loss or losses[0]
        if abs(losses[0] - self.first_loss) > 1e-3:
            sys.exit(f"the first losses differ: {losses[0]} and {self.first_loss}")


class Generation(Workload):
    NEW_TOKENS = 64

    def __init__(self, data, _, model, count):
        starts = [each.split() for each in paragraphs_in(data / TEXT)[:count]]
        prompts = [" ".join(words[: 12 + 3 * i]) for i, words in enumerate(starts)]
        self.task = {"model": model, "prompts": prompts, "new_tokens": self.NEW_TOKENS}
        self.expected = None

    def measure(self, peer, _steps):
        if peer:
            output, memory = self.run_peer(peer)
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


WORKLOADS = {
    "lora-smollm2": (Lora,),
    "generate-gpt2-1": (Generation, GPT2, 1),
    "generate-gpt2-8": (Generation, GPT2, 8),
    "generate-smollm2-1": (Generation, SMOLLM2, 1),
    "generate-smollm2-8": (Generation, SMOLLM2, 8),
}

if __name__ == "__main__":
    main(__doc__, WORKLOADS)
