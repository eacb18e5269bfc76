"""Writes the reference model with TensorFlow's Saver, under the names of Google's BERT.

transformers' own importer then checks those names.

Usage: ./run writers tests/foreign/make_tensorflow.py
"""

import json
import re

import numpy as np
import tensorflow.compat.v1 as tf
import torch
from reference import CONFIG, FIXTURES, VOCABULARY, make_model
from transformers.models.bert.modeling_bert import load_tf_weights_in_bert

FOLDER = FIXTURES / "tensorflow"
RENAMED = [
    (r"layer\.(\d+)", r"layer_\1"),
    (r"LayerNorm\.weight", "LayerNorm.gamma"),
    (r"LayerNorm\.bias", "LayerNorm.beta"),
    (r"_embeddings\.weight", "_embeddings"),
    (r"(predictions|seq_relationship)\.bias", r"\1.output_bias"),
    (r"seq_relationship\.weight", "seq_relationship.output_weights"),
    (r"\.weight$", ".kernel"),
    (r"\.", "/"),
]


def main():
    model = make_model()
    tf.disable_eager_execution()
    for index, (name, parameter) in enumerate(model.named_parameters()):
        for pattern, replacement in RENAMED:
            name = re.sub(pattern, replacement, name)
        value = parameter.detach().numpy()
        value = value.T if name.endswith("kernel") else value
        # The Saver writes a shard for each device.
        with tf.device(f"/cpu:{index % 2}"):
            tf.Variable(value, name=name)
            for slot in ("adam_m", "adam_v"):
                tf.Variable(np.ones_like(value), name=f"{name}/{slot}")
    tf.train.get_or_create_global_step()

    FOLDER.mkdir(exist_ok=True)
    prefix = str(FOLDER / "bert_model.ckpt")
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver(sharded=True, save_relative_paths=True).save(
            session, prefix, write_meta_graph=False
        )
    (FOLDER / "bert_config.json").write_text(json.dumps(CONFIG, indent=2) + "\n")
    (FOLDER / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")

    imported = load_tf_weights_in_bert(type(model)(model.config), model.config, prefix)
    torch.testing.assert_close(imported.state_dict(), model.state_dict(), rtol=0, atol=0)


if __name__ == "__main__":
    main()
