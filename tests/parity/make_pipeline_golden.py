"""Makes small tokenizer.json files with Hugging Face's tokenizers, and records what they do.

Usage: ./run peer tests/parity/make_pipeline_golden.py
"""

import io
import json
import tempfile
from pathlib import Path

import sentencepiece
from make_tokenizer_golden import TEXTS
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

GOLDEN = Path(__file__).parent / "golden"
CORPUS = [
    "the cat sat on the mat, didn't it? The 12 cats' café is naïve in 2024.",
    "a  b \n\n c",
] * 9
AWKWARD = [
    *TEXTS,
    " the  cat   sat \n\n on\t\tit \r\n",
    "the <mask> sat<mask>.  <mask><s> a</s><unk> <pad",
    "I'LL say they've 1234567 ½ Ⅻ ① ٣٤",
    "ﬁ ｃａｔ e\u0301 Å\u212b ▁the▁ \u180e\u00a0\u2581",
    "the    cat        sat<|end|> <|end|>",
]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True, special=True)]
QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def template(single, pair):
    return processors.TemplateProcessing(single, pair, [("<s>", 0), ("</s>", 2)])


def assembled(model, trainer, **stages):
    tokenizer = Tokenizer(model)
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def byte_level(pre_tokenizer, **stages):
    trainer = trainers.BpeTrainer(
        vocab_size=300, special_tokens=SPECIAL, initial_alphabet=pre.ByteLevel.alphabet()
    )
    stages |= {"pre_tokenizer": pre_tokenizer, "decoder": decoders.ByteLevel()}
    return assembled(models.BPE(), trainer, **stages)


def modernbert():
    tokenizer = byte_level(
        pre.ByteLevel(add_prefix_space=True),
        normalizer=norm.NFC(),
        post_processor=template("<s> $A </s>", "<s> $A </s> $B </s>"),
    )
    tokenizer.add_tokens([" " * 4, " " * 8, AddedToken("<|end|>", rstrip=True)])
    return tokenizer


def character_map():
    """SentencePiece's precompiled form of a few rules."""
    rules = {
        "ﬁ": "fi",
        "ｃ": "c",
        "e\u0301": "é",
        "\u00a0": " ",
        "\t": " ",
        "\u212b": "Å",
        "①": "1",
    }
    with tempfile.NamedTemporaryFile("w") as table:
        for rule in rules.items():
            print(*(" ".join(f"{ord(c):X}" for c in side) for side in rule), sep="\t", file=table)
        table.flush()
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=model,
            model_type="char",
            normalization_rule_tsv=table.name,
            minloglevel=2,
        )
    parsed = sentencepiece_model_pb2.ModelProto.FromString(model.getvalue())
    return parsed.normalizer_spec.precompiled_charsmap


def unigram():
    return assembled(
        models.Unigram(),
        trainers.UnigramTrainer(vocab_size=60, special_tokens=SPECIAL, unk_token="<unk>"),
        normalizer=norm.Sequence(
            [
                norm.Precompiled(character_map()),
                norm.Strip(False),
                norm.Replace(Regex(" {2,}"), " "),
            ]
        ),
        pre_tokenizer=pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
        post_processor=template("<s> $A </s>", "<s> $A </s> </s> $B </s>"),
        decoder=decoders.Metaspace(),
    )


def byte_fallback():
    """As Llama 2 has it: the bytes are tokens of the model, and not added ones."""
    trained = assembled(
        models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        trainers.BpeTrainer(vocab_size=70, special_tokens=SPECIAL),
        normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        post_processor=template("<s> $A", "<s> $A <s>:1 $B:1"),
        decoder=decoders.Sequence(
            [
                decoders.Replace("▁", " "),
                decoders.ByteFallback(),
                decoders.Fuse(),
                decoders.Strip(" ", 1, 0),
            ]
        ),
    )
    stored = json.loads(trained.to_str())
    for byte in range(256):
        stored["model"]["vocab"][f"<0x{byte:02X}>"] = len(stored["model"]["vocab"])
    return Tokenizer.from_str(json.dumps(stored))


def all_tokenizers():
    plain = pre.ByteLevel(add_prefix_space=False)
    only_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    return {
        "roberta": byte_level(
            plain, post_processor=processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        ),
        "modernbert": modernbert(),
        "smollm": byte_level(pre.Sequence([pre.Digits(individual_digits=True), plain])),
        "qwen": byte_level(
            pre.Sequence([pre.Split(Regex(QWEN_WORDS), "isolated"), only_bytes]),
            normalizer=norm.Sequence([norm.NFKC(), norm.Lowercase()]),
            post_processor=processors.ByteLevel(),
        ),
        "xlm-roberta": unigram(),
        "llama": byte_fallback(),
        "mpnet": assembled(
            models.WordPiece(unk_token="<unk>"),
            trainers.WordPieceTrainer(vocab_size=90, special_tokens=SPECIAL),
            normalizer=norm.BertNormalizer(),
            pre_tokenizer=pre.BertPreTokenizer(),
            post_processor=processors.BertProcessing(("</s>", 2), ("<s>", 0)),
            decoder=decoders.WordPiece(),
        ),
    }


def results_of(tokenizer):
    ids = [tokenizer.encode(text, add_special_tokens=False).ids for text in AWKWARD]
    results = {"ids": ids, "decoded": tokenizer.decode_batch(ids, skip_special_tokens=False)}
    for name, texts in {"single": ["the cat"], "pair": ["the cat", "sat"]}.items():
        framed = tokenizer.encode(*texts).ids
        results[name] = {"ids": framed, "tokens": [tokenizer.id_to_token(i) for i in framed]}
    return results


def main():
    (GOLDEN / "pipelines").mkdir(exist_ok=True)
    results = {}
    for name, made in all_tokenizers().items():
        file = str(GOLDEN / "pipelines" / f"{name}.json")
        made.save(file, pretty=False)
        results[name] = results_of(Tokenizer.from_file(file))
    golden = {"texts": AWKWARD, "results": results}
    (GOLDEN / "pipelines.json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
