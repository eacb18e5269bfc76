"""Compares `tactus tokenize` with Hugging Face's tokenizers, for real tokenizers from the hub.

Usage: ./run peer tests/parity/check_tokenizers.py DATA [MODEL…]
"""

import json
import random
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

from huggingface_hub import hf_hub_download
from make_pipeline_golden import AWKWARD
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
MODELS = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "facebook/bart-large-cnn",
    "openai/whisper-tiny",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


def random_texts(count):
    """Mixtures of the awkward texts' characters, and of any that Unicode 3.2 had."""
    rng = random.Random(0)
    assigned = [chr(c) for c in range(0x10000) if unicodedata.ucd_3_2_0.category(chr(c))[0] != "C"]
    pools = ["".join(AWKWARD), assigned]
    return ["".join(rng.choices(pools[i % 2], k=rng.randint(1, 30))) for i in range(count)]


def differences(file, texts, rows):
    tokenizer = Tokenizer.from_file(file)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    command = [ROOT / "build/bin/tactus", "tokenize", file, "--json", "--input", rows]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    decoded = tokenizer.decode_batch(ids, skip_special_tokens=False)
    ours = ((line["ids"], line["decoded"]) for line in map(json.loads, printed))
    return [t for t, a, *b in zip(texts, ours, ids, decoded, strict=True) if a != tuple(b)]


def main(data, models):
    files = sorted((data / "wikitext-2").glob("*.raw"))
    lines = [line for file in files for line in file.read_text().split("\n")]
    texts = [text for text in lines + AWKWARD + random_texts(4000) if text.strip()]
    failed = False
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as rows:
        rows.writelines(json.dumps({"text": text}) + "\n" for text in texts)
        rows.flush()
        for model in models:
            wrong = differences(hf_hub_download(model, "tokenizer.json"), texts, rows.name)
            print(f"{model}: {len(wrong)} of {len(texts)} texts differ", *map(ascii, wrong[:3]))
            failed |= bool(wrong)
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:] or MODELS))
