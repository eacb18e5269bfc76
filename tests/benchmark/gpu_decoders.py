"""The races of a decoder with Qwen2.5-0.5B's shape and random weights, which need no network."""

import json
import re
import subprocess
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpu_work import WARM_UP_STEPS, Failure, Machine, Race, tokens_per_second
from workload import HERE

END = "<|endoftext|>"
RANK = 16
ALL_IN_BF16 = ("run.weight_precision=bf16", "optimizer.state_precision=bf16")


class Decoder(NamedTuple):
    layers: int
    width: int
    heads: int
    key_heads: int
    inner_width: int
    words: int
    length: int
    batch_size: int
    new_tokens: int
    steps: int = WARM_UP_STEPS + 10

    def flops_per_token(self) -> float:
        """Of full tuning."""
        keys = self.width // self.heads * self.key_heads
        layer = self.width * (2 * self.width + 2 * keys + 3 * self.inner_width + self.length)
        return 6 * (self.layers * layer + self.width * self.words)


QWEN = Decoder(24, 896, 14, 2, 4864, 151_936, length=1024, batch_size=16, new_tokens=256)
TOY = Decoder(1, 32, 2, 1, 64, 512, length=16, batch_size=2, new_tokens=4)


def write_model(decoder: Decoder, text: Path, folder: Path) -> None:
    import tokenizers
    import torch
    import transformers as hf

    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train([str(text)], vocab_size=decoder.words, special_tokens=[END], show_progress=False)
    learnt = json.loads(learner.to_str())
    # The text has too few words, and both programs are to choose among all of the model's.
    vocabulary = learnt["model"]["vocab"]
    vocabulary |= {f"unused{id}": id for id in range(len(vocabulary), decoder.words)}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(learnt))
    hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token=END, pad_token=END
    ).save_pretrained(folder)
    config = hf.Qwen2Config(
        num_hidden_layers=decoder.layers,
        hidden_size=decoder.width,
        num_attention_heads=decoder.heads,
        num_key_value_heads=decoder.key_heads,
        intermediate_size=decoder.inner_width,
        vocab_size=decoder.words,
        tie_word_embeddings=True,
        eos_token_id=vocabulary[END],
    )
    torch.manual_seed(0)
    hf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)


def training(machine: Machine, decoder: Decoder, model: Path, rank: int | None) -> Race:
    settings = [
        *(f"model.from={model}", "run.precision=bf16", f"data.train.files={machine.text}"),
        f"data.train.max_length={decoder.length}",
        f"train.batch_size={decoder.batch_size}",
        f"train.max_duration={decoder.steps}ba",
    ]
    if rank:
        settings.append(f"algorithms.lora={{rank={rank}, alpha={2 * rank}}}")
    rate = partial(tokens_per_second, machine, HERE / "decoder.toml", WARM_UP_STEPS, *settings)
    runners = {"Tactus": rate}
    if not rank:
        runners["Tactus, all in bf16"] = partial(rate, *ALL_IN_BF16)
    shape = [decoder.steps, decoder.batch_size, decoder.length]
    task = json.dumps({"text": str(machine.text), "shape": shape, "rank": rank})
    return Race(
        ["gpu_decoder_peer.py", str(model), machine.device, task],
        dict(runners),
        None if rank else decoder.flops_per_token(),
        fills_gpu=True,
    )


def generation(machine: Machine, decoder: Decoder, model: Path, count: int) -> Race:
    lines = machine.text.read_text(encoding="utf-8").splitlines()
    paragraphs = [line.split() for line in lines if " . " in line]
    prompts = [" ".join(words[: 12 + 3 * i]) for i, words in enumerate(paragraphs[:count])]

    def rate() -> float:
        flags = ["--json", "--precision=bf16", f"--max-new-tokens={decoder.new_tokens}"]
        command = [str(machine.program), "generate", str(model), *flags, *prompts]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        said = re.search(r"Wrote ([\d,]+) tokens in ([\d.]+) s", done.stderr)
        if not said or "going on with a slower one" in done.stderr:
            raise Failure(f"generate ended with status {done.returncode}:\n{done.stderr[-1500:]}")
        return int(said[1].replace(",", "")) / float(said[2])

    task = json.dumps({"prompts": prompts, "new_tokens": decoder.new_tokens})
    return Race(["gpu_decoder_peer.py", str(model), machine.device, task], {"Tactus": rate})


def decoder_races(machine: Machine) -> dict[str, Race]:
    name, decoder = ("0.5B", QWEN) if machine.device == "cuda" else ("toy decoder", TOY)
    model = machine.scratch / "decoder"
    write_model(decoder, machine.text, model)
    windows = f"{decoder.batch_size} windows of {decoder.length}"
    return {
        f"{name}, writing for 1 prompt": generation(machine, decoder, model, 1),
        f"{name}, writing for 16 prompts": generation(machine, decoder, model, 16),
        f"{name}, {windows}": training(machine, decoder, model, None),
        f"{name} with LoRA, {windows}": training(machine, decoder, model, RANK),
    }
