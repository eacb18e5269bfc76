"""The arithmetic of a training step's matrix products, as far as Tactus really does it.

Left out are scores that a mask hides, scores that the backward pass computes again, and whatever
the last layer and the head would do for tokens that have no label.
"""


def seen_pairs(length, reach, is_causal):
    behind = sum(min(position, reach) for position in range(length))
    return length + behind * (1 if is_causal else 2)


def step_flops(config, lengths, labelled):
    """`config` is one of transformers, and `labelled` counts the tokens that have a label."""
    kind, width, layers = config.model_type, config.hidden_size, config.num_hidden_layers
    is_causal = kind in ("gpt2", "llama")
    key_share = config.num_key_value_heads / config.num_attention_heads if kind == "llama" else 1
    inner = (config.n_inner or 4 * width) if kind == "gpt2" else config.intermediate_size
    before_attention = width * width * (1 + 2 * key_share)
    after_attention = width * (width + inner * (3 if kind in ("llama", "modernbert") else 2))
    head = width * (config.vocab_size + (0 if is_causal else width))

    tokens = sum(lengths)
    products = tokens * (layers * before_attention + (layers - 1) * after_attention)
    products += labelled * (after_attention + head)
    for layer in range(layers):
        is_local = kind == "modernbert" and config.layer_types[layer] == "sliding_attention"
        for length in lengths:
            reach = config.local_attention // 2 if is_local else length
            products += 2 * width * seen_pairs(length, reach, is_causal)
    # A multiplication and an addition, once forward and twice backward.
    return 6 * products
