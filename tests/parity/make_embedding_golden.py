"""Records sentence-transformers' vectors for the reference BERT, for embedding_parity_test.cpp.

Usage: ./run peer tests/parity/make_embedding_golden.py
"""

import json
import shutil
import tempfile
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer

HERE = Path(__file__).parent
REFERENCE = HERE.parent / "fixtures/foreign/reference"
TEXTS = ["a b", "c d e f g h i a b"]
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def saved_now(modes, normalizes):
    encoder = Transformer(str(REFERENCE), max_seq_length=6)
    modules = [encoder, Pooling(6, pooling_mode=modes)] + [Normalize()] * normalizes
    with tempfile.TemporaryDirectory() as folder:
        SentenceTransformer(modules=modules).save(folder, create_model_card=False)
        return {
            str(file.relative_to(folder)): json.loads(file.read_text())
            for file in Path(folder).rglob("*.json")
            if file.relative_to(folder) not in (Path("config.json"), Path("tokenizer.json"))
        }


def saved_before_version_5():
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    return {
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{name}"}
            for i, (name, path) in enumerate(paths.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": 6,
            "pooling_mode_mean_tokens": True,
            "pooling_mode_max_tokens": False,
            "pooling_mode_cls_token": True,
        },
        "sentence_bert_config.json": {"max_seq_length": 5, "do_lower_case": False},
    }


def case(files):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(REFERENCE, folder, dirs_exist_ok=True)
        for name, contents in files.items():
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            (Path(folder) / name).write_text(json.dumps(contents))
        return {"files": files, "vectors": SentenceTransformer(folder).encode(TEXTS).tolist()}


if __name__ == "__main__":
    saved = [saved_now(MODES[::-1], False), saved_now("cls", True), saved_before_version_5()]
    golden = {"texts": TEXTS, "cases": [case(files) for files in saved]}
    (HERE / "golden/embeddings.json").write_text(json.dumps(golden) + "\n")
