"""Has pyarrow and `datasets` write tests/fixtures/arrow.

Usage: ./run peer tests/readers/make_arrow_fixtures.py
"""

import csv
import datetime
import random
import shutil
import tempfile
from pathlib import Path

import datasets
import pyarrow as pa
from pyarrow import feather, parquet

FOLDER = Path(__file__).parent.parent / "fixtures" / "arrow"


def write_reviews():
    rows = []
    for index in range(40):
        label = index % 2
        text = " ".join(
            [("bad", "good")[label], *random.choices(["film", "fine", "."], k=index % 5)]
        )
        rows.append({"id": f"r{index}", "text": text, "label": label, "score": index / 8})
    with (FOLDER / "reviews.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    table = pa.Table.from_pylist(rows)
    parquet.write_table(table, FOLDER / "reviews.parquet", row_group_size=16)
    feather.write_feather(table, FOLDER / "reviews.feather", compression="lz4", chunksize=16)

    # The classes are not in alphabetical order, one never occurs, and two rows have none.
    rows += [rows[0] | {"label": -1}] * 2
    hub = datasets.Dataset.from_list(rows).cast_column(
        "label", datasets.ClassLabel(names=["worse", "better", "same"])
    )
    hub.to_parquet(FOLDER / "hub.parquet")
    with tempfile.TemporaryDirectory() as saved:
        hub.save_to_disk(saved)
        shutil.copy(next(Path(saved).glob("*.arrow")), FOLDER / "hub.arrow")


def write_types():
    columns = {
        "large": pa.array(["é", "two"], pa.large_string()),
        "category": pa.array(["x", "y"]).dictionary_encode(),
        "bytes": pa.array([b"text", b"\xff\xfe"]),
        "words": pa.array([["a", "b"], []]),
        "ids": pa.array([[1, 2], [3, 4]], pa.list_(pa.uint16(), 2)),
        "page": pa.array(
            [{"title": "t", "parts": [{"text": "deep"}]}, {"title": None, "parts": []}]
        ),
        "a.b": pa.array(["dotted", None]),
        "day": pa.array([datetime.date(2020, 1, 2), None]),
        "number": pa.array([0.5, float("nan")], pa.float32()),
    }
    parquet.write_table(pa.table(columns), FOLDER / "types.parquet", compression="zstd")


def write_tasks():
    tags = datasets.List(datasets.ClassLabel(names=["O", "B-PER", "I-PER"]))
    sentences = {"tokens": [["good", "film", "."], ["bad"]], "ner_tags": [[1, 2, 0], [0]]}
    datasets.Dataset.from_dict(sentences).cast_column("ner_tags", tags).to_parquet(
        FOLDER / "ner.parquet"
    )
    emotions = datasets.List(datasets.ClassLabel(names=["joy", "anger"]))
    comments = datasets.Dataset.from_dict({"text": ["fine", "bad"], "labels": [[], [1, 0]]})
    comments.cast_column("labels", emotions).to_parquet(FOLDER / "emotions.parquet")
    question = {"id": "q1", "question": "good", "context": "é fine film ."}
    answers = {"answers": {"text": ["fine film"], "answer_start": [2]}}
    datasets.Dataset.from_list([question | answers]).to_parquet(FOLDER / "squad.parquet")
    turns = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello", "name": "n"},
    ]
    datasets.Dataset.from_list([{"source": "s", "messages": turns}]).to_parquet(
        FOLDER / "chats.parquet"
    )


def write_huge_cells():
    def write(name, cells):
        table = pa.table({"text": cells})
        if name.endswith(".feather"):
            feather.write_feather(table, FOLDER / name, compression="zstd")
        else:
            parquet.write_table(table, FOLDER / name, compression="zstd", store_schema=False)

    def one_list(items):
        return pa.ListArray.from_arrays([0, len(items)], items)

    def entries(codes, texts):
        return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), texts)

    write("endless_list.parquet", one_list(pa.repeat(5, 60_000_000)))
    write("long_list.parquet", one_list(pa.repeat(5, 4_000_001)))
    write("long_list.feather", one_list(pa.repeat(pa.scalar(5, pa.int8()), 4_000_001)))
    write("long_words.feather", one_list(entries([0] * 1000, ["a" * 100_000])))
    write("long_text.parquet", pa.array(["a" * (64 * 2**20 + 1)]))
    # The file holds the long text once, so its rows seem short.
    repeated = pa.table({"text": entries([0] * 1030 + [1] * 40, ["a", "b" * 15_000_000])})
    parquet.write_table(
        repeated,
        FOLDER / "repeated.parquet",
        compression="zstd",
        store_schema=False,
        dictionary_pagesize_limit=2**25,
    )


if __name__ == "__main__":
    random.seed(0)
    FOLDER.mkdir(exist_ok=True)
    write_reviews()
    write_types()
    write_tasks()
    write_huge_cells()
