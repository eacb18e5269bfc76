"""Does the work of prediction.py with sentence-transformers or ONNX Runtime, in fp32.

Loading the model and a first pass over a few rows are not timed; tokenizing is.

Usage: prediction_peer.py SETTINGS_JSON. It saves the results, and prints the seconds.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np


def with_sentence_transformers(model, is_embedding, length, batch_size, **_):
    import sentence_transformers as st

    if not is_embedding:
        scorer = st.CrossEncoder(model, max_length=length)
        return lambda rows: scorer.predict(rows, batch_size=batch_size)
    encoder = st.SentenceTransformer(model)
    return lambda rows: encoder.encode(rows, batch_size=batch_size)


def with_onnx_runtime(model, is_embedding, length, batch_size, graph):
    """Rows are sorted by their number of tokens, so there is hardly any padding."""
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(model)
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(graph, options)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}

    def answer(batch):
        longest = max(map(len, batch))
        for each in batch:
            each.pad(longest)
        inputs = {
            name: np.array([getattr(each, field) for each in batch])
            for name, field in fields.items()
        }
        (out,) = session.run(None, inputs)
        if not is_embedding:
            return out[:, 0]
        sums = np.einsum("btw,bt->bw", out, inputs["attention_mask"].astype(np.float32))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def predict(rows):
        encoded = tokenizer.encode_batch_fast(rows)
        order = np.argsort([len(each) for each in encoded])
        parts = [order[at : at + batch_size] for at in range(0, len(order), batch_size)]
        answers = np.concatenate([answer([encoded[i] for i in part]) for part in parts])
        return answers[np.argsort(order)]

    return predict


PROGRAMS = {
    "sentence-transformers": with_sentence_transformers,
    "ONNX Runtime": with_onnx_runtime,
}


def main(program, rows, out, **settings):
    predict = PROGRAMS[program](**settings)
    texts = [json.loads(line) for line in Path(rows).read_text().splitlines()]
    texts = [(row["text"], row["pair"]) if "pair" in row else row["text"] for row in texts]
    predict(texts[:16])
    start = time.perf_counter()
    np.save(out, predict(texts))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
