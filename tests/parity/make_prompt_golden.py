"""Records sentence-transformers' vectors and rankings under each setting of a model's folder.

They are for prompt_parity_test.cpp, as is the tiny Llama that this makes.

Usage: ./run peer tests/parity/make_prompt_golden.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

GOLDEN = Path(__file__).parent / "golden/prompts"
TEXTS = ["Ripe Plums", "A text<S>that is Longer than any limit here allows, by a good way"]
ROWS = [
    {"query": "Oak", "pos": ["tall tree", "hard Wood"], "neg": ["wet fish"]},
    {"query": "rain", "pos": ["grey sky"], "neg": []},
    {"query": "Bread", "pos": ["warm loaf"], "neg": ["iron nail", "old boot", "blue ink"]},
    {"query": "owl", "pos": ["night bird", "big eyes"], "neg": ["Sand dune", "wet fish"]},
    {"query": "salt mine", "pos": ["deep shaft"], "neg": ["soft wool"]},
]
PROMPTS = {"query": "Ask: ", "document": "See: ", "topic": "Sort: "}
FLAT = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end>{% endfor %}"
PARTS = "{% for m in messages %}{{ m.role[0] }}:{{ m.content[0].text }}<end>{% endfor %}{{ task }}"
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def make_model(folder):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<S>", "<end>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<S> $A <end>",
        pair="<S> $A <end> $B <end>",
        special_tokens=[("<S>", 256), ("<end>", 257)],
    )
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<end>", pad_token="<end>", model_max_length=40
    ).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=258,
        num_hidden_layers=1,
        max_position_embeddings=64,
        initializer_range=0.5,
        tie_word_embeddings=True,
        bos_token_id=256,
        eos_token_id=257,
        **sizes,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    (folder / "tokenizer.json").write_text(tokenizer.to_str() + "\n")


def declared(pooling=None, encoder=None, normalizes=False, **settings):
    paths = {"Transformer": "", "Pooling": "1_Pooling"}
    if normalizes:
        paths["Normalize"] = "2_Normalize"
    return {
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{name}"}
            for i, (name, path) in enumerate(paths.items())
        ],
        "1_Pooling/config.json": {"embedding_dimension": 8, **(pooling or {})},
        "config_sentence_transformers.json": settings,
        **(encoder or {}),
    }


def as_message(form, template):
    call = {"method": "forward", "method_output_name": "last_hidden_state"}
    modalities = {"text": call, "message": {**call, "format": form}}
    config = {"modality_config": modalities, "module_output_name": "token_embeddings"}
    return {"sentence_bert_config.json": config, "chat_template.jinja": template}


CASES = {
    "no modules": {},
    "no modules, and a chat template": {"chat_template.jinja": FLAT},
    "prompts, dot": declared(
        prompts=PROMPTS, default_prompt_name="topic", similarity_fn_name="dot"
    ),
    "prompts left out of the pooling, euclidean": declared(
        {"pooling_mode": MODES, "include_prompt": False},
        prompts=PROMPTS,
        default_prompt_name="query",
        similarity_fn_name="euclidean",
    ),
    "lower case in an older file, fewer numbers, manhattan": declared(
        encoder={"sentence_roberta_config.json": {"do_lower_case": True, "max_seq_length": 24}},
        normalizes=True,
        prompts={"query": "Ask: ", "passage": "See: "},
        truncate_dim=5,
        similarity_fn_name="manhattan",
    ),
    "flat messages": declared(encoder=as_message("flat", FLAT), prompts=PROMPTS),
    "messages in parts": declared(
        {"pooling_mode": "lasttoken", "include_prompt": False},
        as_message("structured", PARTS),
        prompts=PROMPTS,
    ),
}


def ranking_of(model):
    evaluator = InformationRetrievalEvaluator(
        queries={row["query"]: row["query"] for row in ROWS},
        corpus={text: text for row in ROWS for text in row["pos"] + row["neg"]},
        relevant_docs={row["query"]: set(row["pos"]) for row in ROWS},
        write_csv=False,
    )
    scores = evaluator(model)
    names = {"mrr": "mrr@10", "ndcg": "ndcg@10", "recall_at_5": "recall@5"}
    return {ours: scores[f"{model.similarity_fn_name}_{theirs}"] for ours, theirs in names.items()}


def loss_of(model):
    """Of one batch that has a sample for each match, with all the negatives of its row."""
    samples = [(row["query"], match, row["neg"]) for row in ROWS for match in row["pos"]]
    queries = model.encode([query for query, _, _ in samples])
    negatives = [text for _, _, texts in samples for text in texts]
    documents = model.encode([match for _, match, _ in samples] + negatives)
    logits = 20 * model.similarity(queries, documents)
    return torch.nn.functional.cross_entropy(logits, torch.arange(len(samples))).item()


def record(files):
    files = {name: v if isinstance(v, str) else json.dumps(v) for name, v in files.items()}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(GOLDEN / "model", folder, dirs_exist_ok=True)
        for name, contents in files.items():
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            (Path(folder) / name).write_text(contents)
        model = SentenceTransformer(folder)
        return {
            "files": files,
            "vectors": model.encode(TEXTS).tolist(),
            "queries": model.encode_query(TEXTS).tolist(),
            "ranking": ranking_of(model),
        }


if __name__ == "__main__":
    make_model(GOLDEN / "model")
    cases = {name: record(files) for name, files in CASES.items()}
    loss = loss_of(SentenceTransformer(str(GOLDEN / "model")))
    golden = {"texts": TEXTS, "rows": ROWS, "cases": cases, "loss": loss}
    (GOLDEN / "expected.json").write_text(json.dumps(golden) + "\n")
