"""Records what transformers computes for a small ViT and two ResNets, for image_parity_test.cpp.

Usage: ./run vision tests/parity/make_image_golden.py
"""

import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers as hf
from make_bert_golden import BATCH_SIZE, FOLDER, STEPS, make_optimizer
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]

CLASSES = 3
# The steps go through these batches again and again, which keeps the files small.
BATCHES = 4
# No size is a multiple of a vector's width, and the ResNets' images are not square.
MODELS: dict[str, tuple[Any, tuple[int, int]]] = {
    "vit": (
        hf.ViTConfig(
            image_size=12,
            patch_size=3,
            hidden_size=18,
            num_attention_heads=3,
            intermediate_size=37,
            num_hidden_layers=2,
            num_labels=CLASSES,
        ),
        (12, 12),
    ),
    # Its first stage is wide enough for Winograd's convolution.
    "resnet-basic": (
        hf.ResNetConfig(
            embedding_size=17,
            hidden_sizes=[17, 6],
            depths=[1, 1],
            layer_type="basic",
            num_labels=CLASSES,
        ),
        (27, 22),
    ),
    "resnet-bottleneck": (
        hf.ResNetConfig(embedding_size=5, hidden_sizes=[14, 22], depths=[2, 1], num_labels=CLASSES),
        (27, 22),
    ),
}


def new_model(config: Any) -> Any:
    model = hf.AutoModelForImageClassification.from_config(config)
    # Fresh biases are 0 and fresh statistics are 0 and 1, which would hide mistakes in them.
    for name, tensor in model.state_dict().items():
        if name.endswith("running_var"):
            tensor += torch.rand_like(tensor)
        elif tensor.is_floating_point():
            tensor += 0.2 * torch.randn_like(tensor)
    return model


def as_stored(model: Any, tensors: Tensors) -> Tensors:
    """Gives tensors the names of a checkpoint, which are not those of a ViT's modules."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, state_dict=dict(tensors))
        return {name: t.clone() for name, t in load_file(f"{folder}/model.safetensors").items()}


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor.contiguous() for name, tensor in tensors.items()}


def gradients(model: Any) -> Tensors:
    return as_stored(model, {name: p.grad.clone() for name, p in model.named_parameters()})


def record_training(model: Any, pixels: torch.Tensor, labels: torch.Tensor) -> Tensors:
    golden = {"logits": model.eval()(pixels).logits.detach()}
    model.train()
    optimizer = make_optimizer(model)
    schedule = hf.get_linear_schedule_with_warmup(optimizer, 4, STEPS)
    losses, norms = [], []
    for step in range(STEPS):
        rows = torch.arange(BATCH_SIZE) + step % BATCHES * BATCH_SIZE
        optimizer.zero_grad()
        loss = model(pixels[rows], labels=labels[rows]).loss
        loss.backward()
        if step == 0:
            golden |= prefixed("grad", gradients(model))
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 2.0).item())
        optimizer.step()
        schedule.step()
    golden |= prefixed("final", as_stored(model, model.state_dict()))
    return golden | {"losses": torch.tensor(losses), "grad_norms": torch.tensor(norms)}


def record_other_size(model: Any, labels: torch.Tensor) -> Tensors:
    """Fewer patches down and more across, with some pixels left over."""
    pixels = torch.randn(BATCH_SIZE, 3, 10, 16)
    output = model(pixels, labels=labels[:BATCH_SIZE], interpolate_pos_encoding=True)
    output.loss.backward()
    golden = {"pixel_values": pixels, "logits": output.logits.detach()}
    square = torch.randn(BATCH_SIZE, 3, 18, 18)
    golden["square_pixel_values"] = square
    golden["square_logits"] = model(square, interpolate_pos_encoding=True).logits.detach()
    return prefixed("resized", golden | prefixed("grad", gradients(model)))


def record_adapter(folder: Path, pixels: torch.Tensor) -> Tensors:
    targets = ["q_proj", "k_proj", "v_proj", "o_proj", "fc1", "fc2"]
    config = peft.LoraConfig(
        r=2, target_modules=targets, modules_to_save=["classifier"], init_lora_weights=False
    )
    model = peft.get_peft_model(hf.AutoModelForImageClassification.from_pretrained(folder), config)
    model.peft_config["default"].base_model_name_or_path = "../../vit"
    model.save_pretrained(folder / "adapter")
    (folder / "adapter/README.md").unlink()
    return {"adapter/logits": model.eval()(pixels).logits.detach()}


def main() -> None:
    for name, (config, size) in MODELS.items():
        torch.manual_seed(0)
        folder = FOLDER.parent / name
        model = new_model(config)
        model.save_pretrained(folder)
        # Whole sixteenths fit in a byte.
        sixteenths = torch.randint(-32, 33, (BATCHES * BATCH_SIZE, 3, *size), dtype=torch.int8)
        labels = torch.randint(CLASSES, (len(sixteenths),))
        golden = {"sixteenths": sixteenths, "labels": labels}
        if name == "vit":
            golden |= record_other_size(model, labels) | record_adapter(folder, sixteenths / 16)
        golden |= record_training(model, sixteenths / 16, labels)
        save_file(golden, folder / "expected.safetensors")


if __name__ == "__main__":
    main()
