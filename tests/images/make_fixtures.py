"""Writes tests/fixtures/images, with what Pillow, torchvision and transformers make of them.

Usage: ./run vision tests/images/make_fixtures.py
"""

import io
import json
import shutil
import struct
import tarfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
import transformers as hf
from PIL import Image, ImageOps
from pyarrow import parquet
from safetensors.torch import save_file
from torchvision.transforms import InterpolationMode, autoaugment, v2
from torchvision.transforms.v2 import functional

FOLDER = Path(__file__).resolve().parent.parent / "fixtures/images"
ORIENTATION = 0x112
PETS = ["fox", "cat", "dog"]
Tensors = dict[str, torch.Tensor]


def scene(width: int, height: int, seed: int = 0) -> Image.Image:
    """Smooth colours with noise, short of the whole range."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(30, 220, (3, 4, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
    return Image.fromarray(smooth + random.integers(0, 24, smooth.shape, dtype=np.uint8))


def encoded(image: Image.Image, kind: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def as_tensor(image: Image.Image) -> torch.Tensor:
    return functional.pil_to_tensor(image).contiguous()


def raw_png(
    width: int, height: int, depth: int, colours: int, interlace: int, rows: bytes
) -> bytes:
    """For the kinds that Pillow reads and does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colours, 0, 0, interlace)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def rows_of(pixels: Any) -> bytes:
    return b"".join(b"\0" + row.tobytes() for row in pixels)


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif


def formats() -> dict[str, bytes]:
    image = scene(13, 9)
    pixels = np.asarray(image)
    clear = image.copy()
    clear.putalpha(scene(13, 9, 1).convert("L"))
    inks = Image.merge("CMYK", [*image.split(), scene(13, 9, 2).convert("L")])
    plain = encoded(image, "JPEG")
    tables = plain.index(b"\xff\xdb")
    sideways = encoded(image, "JPEG", exif=turned(6))
    xmp = b"http://ns.adobe.com/xap/1.0/\0<x/>"
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [pixels[y::down, x::right] for y, x, down, right in [*adam7, (1, 0, 2, 1)]]
    deep = (pixels.astype(np.uint16) * 256 + 200).astype(">u2")
    return {
        "plain.jpg": plain,
        "full_chroma.jpg": encoded(image, "JPEG", subsampling=0),
        "progressive.jpg": encoded(image, "JPEG", progressive=True),
        "grey.jpg": encoded(image.convert("L"), "JPEG"),
        "cmyk.jpg": encoded(inks, "JPEG"),
        "extra_bytes.jpg": plain[:tables] + b"\1\2" + plain[tables:],
        "late_exif.jpg": b"\xff\xd8\xff\xe1" + struct.pack(">H", len(xmp) + 2) + xmp + sideways[2:],
        **{f"turned_{n}.jpg": encoded(image, "JPEG", exif=turned(n)) for n in range(2, 10)},
        "really_png.jpg": encoded(image, "PNG"),
        "turned.png": encoded(image, "PNG", exif=turned(8)),
        "alpha.png": encoded(clear, "PNG"),
        "grey.png": encoded(image.convert("L"), "PNG"),
        "grey_alpha.png": encoded(clear.convert("LA"), "PNG"),
        "one_bit.png": encoded(image.convert("1"), "PNG"),
        "palette.png": encoded(image.quantize(16), "PNG", bits=4, transparency=3),
        "interlaced.png": raw_png(13, 9, 8, 2, 1, b"".join(map(rows_of, passes))),
        "deep.png": raw_png(13, 9, 16, 2, 0, rows_of(deep)),
        "deep_grey.png": raw_png(13, 9, 16, 0, 0, rows_of(deep[..., 0])),
    }


def write_formats() -> Tensors:
    expected = {}
    for name, contents in formats().items():
        write(FOLDER / "formats" / name, contents)
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
        # convert() would turn all but the darkest 1/256 of the range white.
        if image.mode == "I;16":
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        expected[f"formats/{name}"] = as_tensor(image.convert("RGB"))
    write(FOLDER / "huge.png", raw_png(100_000, 100_000, 8, 2, 0, b""))
    return expected


def transforms(photo: Image.Image) -> Tensors:
    image = as_tensor(photo)
    expected = {
        "flip": functional.horizontal_flip(image),
        "crop": functional.crop(image, -3, 20, 12, 15),
        "hue/-0.3": functional.adjust_hue(image, -0.3),
        "hue/0.1": functional.adjust_hue(image, 0.1),
    }
    for kind in (Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC):
        # At these sizes no pixel is as near to one neighbour as to the other.
        for side, size in {"smaller": (11, 8), "larger": (40, 30)}.items():
            expected[f"resize/{kind.name.lower()}/{side}"] = as_tensor(photo.resize(size, kind))
    space = autoaugment.RandAugment()._augmentation_space(31, tuple(image.shape[1:]))
    for name, (magnitudes, is_signed) in space.items():
        magnitude = float(magnitudes[11]) if magnitudes.ndim else 0.0
        for sign in (1, -1) if is_signed else (1,):
            expected[f"rand_augment/{name}/{sign}"] = autoaugment._apply_op(
                image, name, sign * magnitude, InterpolationMode.NEAREST, None
            ).clone()
    for shape in ((120, 200), (20, 250)):
        boxes = [
            v2.RandomResizedCrop(8).make_params([torch.empty(3, *shape)]) for _ in range(20_000)
        ]
        sides = [[box[key] for key in ("top", "left", "height", "width")] for box in boxes]
        expected[f"boxes/{shape[0]}"] = torch.tensor(sides, dtype=torch.float).mean(0)
    return expected


def processors(photo: Image.Image) -> Tensors:
    """The first two are as those of google/vit-base-patch16-224 and microsoft/resnet-50."""
    usual = {"do_normalize": True, "do_resize": True, "size": 14}
    imagenet = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    convnext = {"crop_pct": 0.875, "feature_extractor_type": "ConvNextFeatureExtractor"}
    files: dict[str, dict[str, Any]] = {
        "ViT": usual | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
        "ConvNext": usual | imagenet | convnext | {"resample": 3},
        "DeiT": {"size": {"height": 13, "width": 16}, "crop_size": 10, "do_normalize": False},
        "Bit": {"size": 12, "crop_size": {"height": 9, "width": 12}, "rescale_factor": 0.01},
    }
    expected = {}
    for name, config in files.items():
        if name in ("DeiT", "Bit"):
            config["image_processor_type"] = f"{name}ImageProcessor"
        processor = getattr(hf, f"{name}ImageProcessor").from_dict(dict(config))
        expected[f"processors/{name}"] = processor(photo, return_tensors="pt").pixel_values[0]
    write(FOLDER / "processors.json", json.dumps(files).encode())
    return expected


def write_pets() -> None:
    """The same images as folders, as an archive in another order, and as the hub's Parquet."""
    members = {}
    for split, count in {"train": 6, "test": 2}.items():
        rows = []
        for pet in sorted(PETS):
            for number in range(count):
                image = scene(10 + number, 12, len(members))
                name = f"{split}/{pet}/{number}.png"
                members[name] = encoded(image, "PNG")
                write(FOLDER / "pets" / name, members[name])
                rows.append(
                    {"img": {"bytes": members[name], "path": None}, "kind": PETS.index(pet)}
                )
        write_table(FOLDER / f"hub/data/{split}-00000-of-00001.parquet", rows)
    write_table(FOLDER / "unlabelled.parquet", [rows[0], rows[1] | {"kind": -1}])
    write_table(FOLDER / "paths.parquet", [rows[0], rows[1] | {"img": {"path": "a.png"}}])
    write_table(FOLDER / "two_labels.parquet", [rows[0] | {"label": 1}, rows[2] | {"label": 0}])

    strays = {"README": b"Pets", "train/cat/._0.png": b"\0\5\x16\7", "train/cat/Thumbs.db": b"\xd0"}
    strays["train/.ipynb_checkpoints/0.png"] = members["train/cat/0.png"]
    write_archive("pets.tar.gz", dict(reversed((members | strays).items())))
    write_archive("linked.tar.gz", {"cat/0.png": members["train/cat/0.png"]}, link="dog/0.png")


def write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    features = {"img": {"_type": "Image"}, "kind": {"_type": "ClassLabel", "names": PETS}}
    image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(parents=True, exist_ok=True)
    schema = pa.schema({name: image if name == "img" else pa.int64() for name in rows[0]}, metadata)
    parquet.write_table(pa.Table.from_pylist(rows, schema), path, write_statistics=False)


def write_archive(name: str, members: dict[str, bytes], link: str = "") -> None:
    with tarfile.open(FOLDER / name, "w:gz") as archive:
        for member, contents in members.items():
            info = tarfile.TarInfo(f"./pets/{member}")
            info.size = len(contents)
            archive.addfile(info, io.BytesIO(contents))
        if link:
            info = tarfile.TarInfo(f"./pets/{link}")
            info.type, info.linkname = tarfile.LNKTYPE, f"./pets/{member}"
            archive.addfile(info)


def write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    photo = scene(29, 22, 3)
    write(FOLDER / "photo.png", encoded(photo, "PNG"))
    write_pets()
    expected = write_formats() | transforms(photo) | processors(photo)
    save_file({k: v.contiguous() for k, v in expected.items()}, FOLDER / "expected.safetensors")


if __name__ == "__main__":
    main()
