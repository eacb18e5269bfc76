"""Records what Hugging Face's BERT tokenizer does, for tokenizer_parity_test.cpp.

Usage: ./run peer tests/parity/make_tokenizer_golden.py DATA
where DATA has wikitext-2/ and vocab/. Only checksums of their ids are recorded.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path

from transformers import AddedToken, AutoTokenizer, BertTokenizer

TEXTS = [
    "The unbelievable cats sat; didn't they?",
    "Café naïve ÅNGSTRÖM Ünïcödé cafe\u0301 İstanbul STRAẞE ǅ ﬁn",
    "ΟΔΟΣ Привет, ёлка",
    "東京は日本の首都です。한국어 ﾊﾟ 豈",
    "cats😀cats 👩‍👩‍👧 ❤️ 🇩🇪",
    "c\x00a\x07t\u200bs\ufeff s\u00adat\ufffd\x7f\x85the\x0bcat\x0cthe\ue000",
    "the\tcat\u00a0sat\u2003on\u2028the\u3000mat",
    "[CLS] the[MASK]s [mask] [ MASK ] [[SEP]] [UNK][PAD",
    "$5+3^2=14 a_b `x` ~|<> “quoted” — ¿qué? 3.14",
    "a\u0316\u0301\U0001d16d\U0001d165 \u0301 ##s",
    "a" * 100 + " " + "a" * 101 + " " + "é" * 100,
    "catz cat§ ",
    "",
]
ADDED_TEXTS = [
    "covid COVID-19 Covid19 xcovidx covid-1 CÖVID",
    "<E>the</E><e> <E <E>> [NEW]cat[new]",
    "gene genes a_gene (gene) égene GENE gene",
    "new york New  York New\tYork 東京は 東 京 unbelievable the cat",
]
PIECES = "the The cat sat un ##believ ##able ##s cafe Café naive on mat didn ##ng ##strom"


def vocabulary():
    """Most characters of the texts; a few are left out so that words become [UNK]."""
    joined = "".join(TEXTS)
    normalizer = BertTokenizer(do_lower_case=True).backend_tokenizer.normalizer
    characters = sorted(set(joined + normalizer.normalize_str(joined)) - set("z都👧"))
    visible = [each for each in characters if not each.isspace() and each > " "]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return list(dict.fromkeys(special + PIECES.split() + visible + [f"##{c}" for c in visible]))


def tokenizer_of(tokens, lowercase):
    return BertTokenizer({token: i for i, token in enumerate(tokens)}, do_lower_case=lowercase)


def checksum(rows):
    text = "".join("".join(f"{item} " for item in row) + "\n" for row in rows)
    return zlib.crc32(text.encode())


def plane_checksums(lowercase):
    """How each character of Unicode is cleaned and split when it stands between two letters."""
    backend = BertTokenizer(do_lower_case=lowercase).backend_tokenizer

    def words(code):
        cleaned = backend.normalizer.normalize_str(f"a{chr(code)}b")
        return [word for word, _ in backend.pre_tokenizer.pre_tokenize_str(cleaned)]

    planes = (range(plane << 16, (plane + 1) << 16) for plane in range(17))
    return [checksum(words(c) for c in plane if not 0xD800 <= c < 0xE000) for plane in planes]


def corpus_checksums(data, casing):
    tokens = (data / f"vocab/bert-base-{casing}-vocab.txt").read_text().split("\n")[:-1]
    tokenizer = tokenizer_of(tokens, casing == "uncased")
    return {
        file.name: checksum(
            tokenizer(file.read_text().split("\n")[:-1], add_special_tokens=False).input_ids
        )
        for file in sorted((data / "wikitext-2").glob("*.raw"))
    }


def with_settings(tokens, lowercase, strip_accents, split_ideographs):
    """A tokenizer with added tokens as transformers saves it, and its ids once loaded again."""
    tokenizer = BertTokenizer(
        {token: i for i, token in enumerate(tokens)},
        do_lower_case=lowercase,
        strip_accents=strip_accents,
        tokenize_chinese_chars=split_ideographs,
    )
    whole = AddedToken("gene", single_word=True)
    tokenizer.add_tokens(["covid", "COVID-19", whole, "New York", "東京", "un"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<E>", "</E>", "[NEW]"]})
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        loaded = AutoTokenizer.from_pretrained(folder)
        files = {file.name: json.loads(file.read_text()) for file in Path(folder).iterdir()}
    # The test puts it back, from the one copy.
    del files["tokenizer.json"]["model"]["vocab"]
    return {"files": files, "ids": loaded(TEXTS + ADDED_TEXTS, add_special_tokens=False).input_ids}


def main(data):
    golden = {"vocabulary": vocabulary(), "texts": TEXTS}
    for casing in ("cased", "uncased"):
        tokenizer = tokenizer_of(golden["vocabulary"], casing == "uncased")
        golden[casing] = {
            "ids": tokenizer(TEXTS, add_special_tokens=False).input_ids,
            "planes": plane_checksums(casing == "uncased"),
            "wikitext": corpus_checksums(data, casing),
        }
    golden["added_texts"] = ADDED_TEXTS
    golden["settings"] = [
        with_settings(golden["vocabulary"], *settings)
        for settings in [(True, None, True), (True, False, False), (False, True, True)]
    ]
    (Path(__file__).parent / "golden" / "tokenizer.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
