"""Has the sentencepiece package train two small models, and records their ids for a few texts.

Usage: ./run peer tests/parity/make_sentencepiece_golden.py
"""

import io
import json
from pathlib import Path

import sentencepiece

FOLDER = Path(__file__).parent / "golden" / "sentencepiece"
TEXTS = ["A callback sees the state.", "  two  spaces ", "naïve 日本語", ""]


def main():
    FOLDER.mkdir(exist_ok=True)
    lines = (
        (Path(__file__).parents[2] / "docs/reference/events.md").read_text().lower().splitlines()
    )
    for method in ("bpe", "unigram"):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type=method,
            vocab_size=100,
            # The usual table of characters alone takes 240 kB.
            normalization_rule_name="identity",
            minloglevel=2,
        )
        (FOLDER / f"{method}.model").write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        ids = {text: processor.encode(text) for text in TEXTS}
        (FOLDER / f"{method}.json").write_text(json.dumps(ids) + "\n")


if __name__ == "__main__":
    main()
