"""Compares ViT and ResNet with transformers, on their hub models and on what Tactus trains.

Usage: ./run vision tests/parity/check_images.py [PHOTOGRAPH...]
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import sklearn.datasets
import torch
import transformers as hf
from check_transformers import report, tactus
from PIL import Image

HUB = ["google/vit-base-patch16-224", "microsoft/resnet-50"]
SMALL = {
    "vit": "image_size = 32, patch_size = 8, num_hidden_layers = 2, hidden_size = 32, "
    "num_attention_heads = 2, intermediate_size = 64, qkv_bias = false",
    "resnet": "image_size = 64, embedding_size = 16, hidden_sizes = [64, 128], depths = [2, 1], "
    "downsample_in_first_stage = true, downsample_in_bottleneck = true",
}


def write_photographs(folder: Path) -> None:
    """A class for each of scikit-learn's photographs, with parts of it in several shapes."""
    for file in sklearn.datasets.load_sample_images().filenames:
        photograph = Image.open(file)
        own = folder / Path(file).stem
        own.mkdir(parents=True)
        (own / "whole.jpg").write_bytes(Path(file).read_bytes())
        for number, box in enumerate([(50, 0, 350, 427), (0, 100, 640, 400), (200, 90, 400, 290)]):
            photograph.crop(box).save(own / f"{number}.jpg", quality=90)


def predictions(model: str | Path, images: Path) -> list[dict[str, Any]]:
    lines = tactus("predict", model, "--input", images, "--format", "images", "--json")
    return [json.loads(line) for line in lines.splitlines()]


def load_whole(folder: str | Path) -> Any:
    kind = getattr(hf, hf.AutoConfig.from_pretrained(folder).architectures[0])
    model, loading = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values()), (folder, loading)
    return model


def pixels_of(processor: Any, file: str) -> torch.Tensor:
    pixels: torch.Tensor = processor(Image.open(file).convert("RGB"), return_tensors="pt")[
        "pixel_values"
    ]
    return pixels


def centred_logits(line: dict[str, Any], names: dict[int, str]) -> torch.Tensor:
    """Probabilities give the logits but for a constant."""
    shares = line["probabilities"]
    logits = torch.tensor([shares.get(f"{n} ({i})", shares[n]) for i, n in names.items()]).log()
    return logits - logits.mean()


def check_same_pixels(name: str, source: str | Path, model: Any, photographs: Path) -> None:
    """Both are given PNG files that have been resized, and told to resize them no further."""
    processor = hf.AutoImageProcessor.from_pretrained(source)
    with tempfile.TemporaryDirectory() as scratch:
        resized = Path(scratch) / "resized"
        resized.mkdir()
        for number, file in enumerate(sorted(photographs.rglob("*.jpg"))):
            options = {"do_rescale": False, "do_normalize": False, "return_tensors": "pt"}
            pixels = processor(Image.open(file).convert("RGB"), **options)["pixel_values"][0]
            Image.fromarray(pixels.permute(1, 2, 0).byte().numpy()).save(resized / f"{number}.png")
        plain = hf.ViTImageProcessor(
            size=pixels.shape[1], image_mean=processor.image_mean, image_std=processor.image_std
        )
        copy = Path(scratch) / "copy"
        tactus("convert", source, copy)
        load_whole(copy)
        plain.save_pretrained(copy)
        lines = predictions(copy, resized)
        theirs = torch.cat([model(pixels_of(plain, line["image"])).logits for line in lines])
    ours = torch.stack([centred_logits(line, model.config.id2label) for line in lines])
    report(f"{name}, from the same pixels", ours, theirs - theirs.mean(1, keepdim=True))


def check_same_files(name: str, source: str | Path, model: Any, photographs: Path) -> None:
    processor = hf.AutoImageProcessor.from_pretrained(source)
    lines = predictions(source, photographs)
    assert len(lines) == len(list(photographs.rglob("*.jpg")))
    worst = 0.0
    for line in lines:
        logits = model(pixels_of(processor, line["image"])).logits[0]
        assert line["label"] == model.config.id2label[logits.argmax().item()], line["image"]
        ours = centred_logits(line, model.config.id2label)
        worst = max(worst, (ours - logits + logits.mean()).abs().max().item())
    print(f"{name}: the same class for {len(lines)} JPEG files; logits differ by {worst:.1e}")


def check(name: str, source: str | Path, model: Any, photographs: Path) -> None:
    check_same_pixels(name, source, model, photographs)
    check_same_files(name, source, model, photographs)


def train(folder: Path, photographs: Path, model: str, more: str = "") -> Path:
    recipe = folder.with_suffix(".toml")
    recipe.write_text(f"""run.dir = "{folder}"
        model = {{type = "classifier", {model}}}
        data.train = {{type = "images", files = "{photographs}"}}
        train = {{max_duration = "10ba", batch_size = 4}}
        optimizer.lr = 3e-3
        {more}""")
    tactus("train", recipe)
    return folder / "checkpoints/latest"


def check_trained(scratch: Path, photographs: Path) -> None:
    for family, sizes in SMALL.items():
        saved = train(scratch / family, photographs, f'family = "{family}", {sizes}')
        check(f"a trained {family}", saved, load_whole(saved), photographs)
        tactus("convert", saved, scratch / f"bare-{family}", "--encoder-only")
        load_whole(scratch / f"bare-{family}")
    base = scratch / "vit/checkpoints/latest"
    lora = 'algorithms = [{type = "lora"}]'
    adapter = train(scratch / "lora", photographs, f'from = "{base}"', lora)
    adapted = peft.PeftModel.from_pretrained(load_whole(base), adapter)
    factors = [p for name, p in adapted.named_parameters() if "lora_B" in name]
    assert len(factors) == 12 and all(factor.any() for factor in factors)
    check("its adapter in PEFT", adapter, adapted, photographs)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        scratch = Path(name)
        photographs = scratch / "photographs"
        write_photographs(photographs)
        check_trained(scratch, photographs)
        for number, file in enumerate(sys.argv[1:]):
            (photographs / f"{number}.jpg").write_bytes(Path(file).read_bytes())
        for model in HUB:
            check(model, model, load_whole(model), photographs)


if __name__ == "__main__":
    main()
