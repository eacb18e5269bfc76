"""Times the pretraining of each family beside its Python peers, and prints a Markdown table.

Usage: ./run peer tests/benchmark/compare.py DATA [--workloads NAME…]
"""

import json
import os
import sys
import tempfile

import transformers as hf
from decoders import GPT2, NO_DROPOUT, SMOLLM2, Pretraining
from flops import step_flops
from processes import KEEP_MEMORY, ONEDNN, output_of, run
from turns import TIMED_STEPS, WARM_UP, main, rate_of
from workload import BATCH_SIZES, HERE, ROOT, read_metrics, sizes_of, train_command

VOCAB_SIZE = 30522
SETTINGS = {"defaults": {}, "malloc": KEEP_MEMORY, "malloc, oneDNN": KEEP_MEMORY | ONEDNN}
IN_FP32 = {"program": "Tactus in fp32", "settings": "defaults"}


class MaskedLm:
    """With BERT's vocabulary, whatever the family."""

    def __init__(self, data, scratch, model, layout, length, batch_size, precision):
        self.model, self.scratch, self.precision = model, scratch, precision
        self.family = "bert" if model in BATCH_SIZES else model
        self.config = {"model_type": self.family, "vocab_size": VOCAB_SIZE, "pad_token_id": 0}
        self.config |= sizes_of(model)
        self.assignments = [f"data.train.layout={layout}", f"data.train.max_length={length}"]
        self.assignments += [f"train.batch_size={batch_size}", "train.shuffle=false"]
        self.assignments += ["model.type=masked_lm", f"model.family={self.family}"]
        self.baseline = None if precision == "fp32" else IN_FP32
        os.environ["TACTUS_DATA"] = str(data)

        self.batches = str(scratch / "batches.pt")
        plan = {"data": str(data), "layout": layout, "length": length, "size": batch_size}
        plan |= {"steps": WARM_UP + TIMED_STEPS, "out": self.batches}
        made = output_of([sys.executable, HERE / "peer_batches.py", json.dumps(plan)])
        shapes = json.loads(made)[WARM_UP:]
        self.tokens = [sum(lengths) for lengths, _ in shapes]
        config = hf.AutoConfig.for_model(**self.config)
        flops = sum(step_flops(config, *shape) for shape in shapes)
        self.flops_per_token = flops / sum(self.tokens) if precision == "fp32" else None

    def candidates(self, best):
        """The tuned loop under each setting, then the others under the best of them."""
        yield from ({"program": "tuned", "settings": settings} for settings in SETTINGS)
        others = ["compiled"]
        if self.family == "bert" and self.precision == "fp32":
            others += ["stock", "lightning", "composer"]
        yield from (best() | {"program": program} for program in others)

    def command(self, peer, out, steps):
        if peer is None or peer == IN_FP32:
            precision = f"run.precision={'fp32' if peer else self.precision}"
            return train_command(self.model, out, steps, *self.assignments, precision)
        python = sys.executable
        if peer["program"] == "composer":
            python = output_of(
                [ROOT / "run", "composer", "-c", "import sys; print(sys.executable)"]
            )
        task = {"batches": self.batches, "steps": steps, "config": self.config, "out": out}
        task |= {"program": peer["program"], "precision": self.precision}
        return [python, HERE / "pytorch_peer.py", json.dumps(task)]

    def measure(self, peer, steps):
        out = tempfile.mkdtemp(dir=self.scratch)
        _, memory = run(
            self.command(peer, out, WARM_UP + steps), peer and SETTINGS[peer["settings"]]
        )
        metrics = read_metrics(out)
        if not min(step["loss"] for step in metrics[1:]) < metrics[0]["loss"]:
            sys.exit(f"{peer or 'Tactus'} did not learn")
        return rate_of(metrics, sum(self.tokens[:steps]), memory)


SMALL_GPT2 = NO_DROPOUT | {"n_layer": 4, "n_embd": 256, "n_head": 4, "n_inner": 1024}
WORKLOADS = {
    f"{model}-{layout}": (MaskedLm, model, layout, 128, batch_size, "fp32")
    for layout in ("lines", "windows")
    for model, batch_size in BATCH_SIZES.items()
} | {
    "modernbert": (MaskedLm, "modernbert", "windows", 512, 2, "fp32"),
    "small-gpt2": (Pretraining, GPT2, SMALL_GPT2, 8, 256),
    "gpt2": (Pretraining, GPT2, NO_DROPOUT, 1, 1024),
    "smollm2": (Pretraining, SMOLLM2, {}, 1, 1024),
}
# Only on request, since without bf16 instructions PyTorch takes hours.
IN_BF16 = {
    f"{model}-bf16": (MaskedLm, model, "windows", 128, batch_size, "bf16")
    for model, batch_size in BATCH_SIZES.items()
}

if __name__ == "__main__":
    main(__doc__, WORKLOADS | IN_BF16, default=list(WORKLOADS))
