"""Makes graphs of a BERT for ONNX Runtime, with the fusions of its optimizer for transformers."""

import torch
import transformers as hf
from onnxruntime.transformers import optimizer

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class AttentionOperator(torch.autograd.Function):
    """The fused operator by name, since the optimizer misses the attention of transformers 5."""

    @staticmethod
    def forward(_, x, *_others):
        return x.clone()

    @staticmethod
    def symbolic(graph, x, weight, bias, mask, heads):
        out = graph.op("com.microsoft::Attention", x, weight, bias, mask, num_heads_i=heads)
        return out.setType(x.type())


class FusedAttention(torch.nn.Module):
    def __init__(self, own, owner):
        super().__init__()
        parts = (own.query, own.key, own.value)
        self.weight = torch.nn.Parameter(torch.cat([part.weight for part in parts]).T.contiguous())
        self.bias = torch.nn.Parameter(torch.cat([part.bias for part in parts]))
        self.heads, self.mask = own.num_attention_heads, lambda: owner.mask

    def forward(self, x, **_):
        return AttentionOperator.apply(x, self.weight, self.bias, self.mask(), self.heads), None


class FirstOutput(torch.nn.Module):
    def __init__(self, model, fuses_attention):
        super().__init__()
        self.model = model
        for layer in model.base_model.encoder.layer if fuses_attention else []:
            layer.attention.self = FusedAttention(layer.attention.self, self)

    def forward(self, ids, mask, types):
        self.mask = mask.int()
        added = (1.0 - mask[:, None, None].float()) * -10000.0
        return self.model(input_ids=ids, attention_mask=added, token_type_ids=types)[0]


def export(name, is_embedding, fuses_attention, path):
    kind = hf.AutoModel if is_embedding else hf.AutoModelForSequenceClassification
    model = kind.from_pretrained(name, attn_implementation="eager")
    torch.onnx.export(
        FirstOutput(model, fuses_attention).eval(),
        tuple(torch.ones(2, 5, dtype=torch.long) for _ in INPUTS),
        path,
        input_names=INPUTS,
        dynamic_axes={each: {0: "rows", 1: "tokens"} for each in INPUTS},
        opset_version=17,
        dynamo=False,
    )
    sizes = (model.config.num_attention_heads, model.config.hidden_size)
    optimizer.optimize_model(path, "bert", *sizes).save_model_to_file(path)
