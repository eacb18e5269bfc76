"""Times `tactus prepare` on large corpora, beside Hugging Face's tokenizers on the same cores.

The corpora are WikiText-2 repeated. Tactus remembers no word that it has seen, while tokenizers
keeps a cache of them for BPE and unigram. Three of the tokenizers come from the hub.

Usage: TACTUS_DATA=… ./run peer tests/benchmark/tokenizing.py
"""

import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import BertWordPieceTokenizer, Tokenizer

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ["TACTUS_DATA"]).resolve()
VOCAB = DATA / "vocab/bert-base-uncased-vocab.txt"
HUB = ["FacebookAI/roberta-base", "answerdotai/ModernBERT-base", "FacebookAI/xlm-roberta-base"]


def write_corpus(file, megabytes):
    text = b"".join(path.read_bytes() for path in sorted(DATA.glob("wikitext-2/*.raw")))
    with file.open("wb") as out:
        while out.tell() < megabytes * 1e6:
            out.write(text)


def run_tactus(command, corpus, cache, vocab=VOCAB):
    """Its seconds, and its most anonymous memory in MB: the heap, without mapped files."""
    settings = {"data.train.files": corpus, "data.train.cache": cache, "tokenizer.vocab": vocab}
    settings["tokenizer.type"] = "wordpiece" if vocab == VOCAB else "huggingface"
    settings |= {"data.eval.enabled": "false", "log.level": "error"}
    settings |= {"train.max_duration": "1ba", "run.dir": tempfile.mkdtemp(dir=cache.parent)}
    arguments = [ROOT / "build/bin/tactus", command, ROOT / "tests/benchmark/wikitext.toml"]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    start, heap = time.monotonic(), 0
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        heap = max(heap, int(found[1]) * 1024 / 1e6 if found else 0)
        time.sleep(0.01)
    assert process.returncode == 0
    return time.monotonic() - start, heap


def time_tokenizers(corpus, vocab):
    """Its fastest path, on lines that are already in memory, with the ids thrown away."""
    is_plain = vocab == VOCAB
    tokenizer = (
        BertWordPieceTokenizer(str(VOCAB))._tokenizer if is_plain else Tokenizer.from_file(vocab)
    )
    lines = [line for line in corpus.read_text().splitlines() if line.strip()]
    start = time.monotonic()
    for first in range(0, len(lines), 2000):
        tokenizer.encode_batch_fast(lines[first : first + 2000], add_special_tokens=False)
    return time.monotonic() - start


def race(corpus, name, vocab):
    ratios = []
    for _ in range(3):
        cache = Path(tempfile.mkdtemp(dir=corpus.parent))
        ratios.append(
            time_tokenizers(corpus, vocab) / run_tactus("prepare", corpus, cache, vocab)[0]
        )
    spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
    print(f"50 MB, {name}: {statistics.median(ratios):.1f}× tokenizers ({spread})", flush=True)


def main(scratch):
    corpus = scratch / "corpus.txt"
    write_corpus(corpus, 50)
    race(corpus, "WordPiece", VOCAB)
    for name in HUB:
        race(corpus, name, hf_hub_download(name, "tokenizer.json"))
    for megabytes in (100, 1000):
        write_corpus(corpus, megabytes)
        for command in ("prepare", "train"):
            seconds, heap = run_tactus(command, corpus, scratch / "cache")
            print(f"{megabytes} MB, {command}: {seconds:.2f} s, {heap:.0f} MB of heap")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
