"""A decoder in transformers and PEFT at their best, on one workload of gpu_decoders.py.

Usage: gpu_decoder_peer.py MODEL DEVICE SETTINGS_JSON

It trains in bf16 with fused AdamW, compiled layers, a compiled loss and its batches ready on the
device, and nothing in a step waits. It generates in bf16, compiled with a static cache.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
import transformers as hf
from gpu_serving import now, serve
from gpu_work import WARM_UP_STEPS
from tokenizers import Tokenizer


def mean_loss(head: torch.nn.Module, hidden: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    logits = head(hidden[:, :-1].flatten(0, 1))
    return torch.nn.functional.cross_entropy(logits, ids[:, 1:].flatten())


def train(folder: str, device: str, text: str, shape: list[int], rank: int | None) -> None:
    """`shape` is the steps, the windows of each and their length."""
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    ids = torch.tensor(tokenizer.encode(Path(text).read_text(encoding="utf-8")).ids)
    batches = ids[torch.arange(torch.Size(shape).numel()) % len(ids)].view(shape).to(device)
    dtype = torch.bfloat16 if rank else torch.float32
    model = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device).train()
    if rank:
        import peft

        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        model = peft.get_peft_model(model, config).get_base_model()
    weights = [each for each in model.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=1e-4, fused=True)
    # The layers share one graph, which compiles far sooner than the whole model.
    for layer in model.model.layers:
        layer.compile()
    loss_of = torch.compile(mean_loss)

    def rate() -> float:
        for step, batch in enumerate(batches):
            if step == WARM_UP_STEPS:
                start = now(device)
            with torch.autocast(device, torch.bfloat16):
                hidden = model.model(input_ids=batch, use_cache=False).last_hidden_state
                loss = loss_of(model.lm_head, hidden, batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
        seconds = now(device) - start
        if not loss.isfinite():
            sys.exit("the peer diverged")
        return batches[WARM_UP_STEPS:].numel() / seconds

    serve(device, without_compiling(rate), rate)


def without_compiling(rate: Callable[[], float]) -> Callable[[], float]:
    def eager() -> float:
        with torch.compiler.set_stance("force_eager"):
            return rate()

    return eager


def generate(folder: str, device: str, prompts: list[str], new_tokens: int) -> None:
    tokenizer = hf.PreTrainedTokenizerFast.from_pretrained(folder, padding_side="left")
    inputs = tokenizer(prompts, return_tensors="pt", padding=True, return_token_type_ids=False)
    model = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(device)

    def rate(cache: str | None) -> float:
        start = now(device)
        written = model.generate(
            **inputs.to(device),
            max_new_tokens=new_tokens,
            do_sample=False,
            cache_implementation=cache,
        )
        return float(written[:, inputs.input_ids.shape[1] :].numel()) / (now(device) - start)

    # With a static cache, transformers compiles by itself on a GPU.
    serve(device, lambda: rate(None), lambda: rate("static"))


if __name__ == "__main__":
    settings = json.loads(sys.argv[3])
    (generate if "prompts" in settings else train)(sys.argv[1], sys.argv[2], **settings)
