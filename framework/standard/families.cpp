#include "standard/components.h"
#include "tactus/bert/bert.h"
#include "tactus/distilbert/distilbert.h"
#include "tactus/gpt/gpt2.h"
#include "tactus/llama/qwen.h"
#include "tactus/modernbert/modernbert.h"
#include "tactus/resnet/resnet.h"
#include "tactus/roberta/roberta.h"
#include "tactus/vit/vit.h"

namespace tactus::detail {

void add_families(tasks::Families& all) {
  all.add<bert::Bert>("BERT, MiniLM and others with its architecture.");
  all.add<roberta::Roberta>("RoBERTa.");
  all.add<roberta::XlmRoberta>("XLM-R, which has RoBERTa's architecture.");
  all.add<distilbert::DistilBert>("DistilBERT.");
  all.add<modernbert::ModernBert>(
      "ModernBERT: rotary positions, pre-norm, GeGLU and sliding windows.");
  all.add<gpt::Gpt2>("GPT-2, a decoder with learnt positions.");
  all.add<llama::Llama>("Llama, SmolLM2 and other decoders with its architecture.");
  all.add<llama::Qwen2>("Qwen2 and Qwen2.5.");
  all.add<llama::Qwen3>("Qwen3, without its mixtures of experts.");
  all.add<vit::Vit>("The Vision Transformer, which classifies images.");
  all.add<resnet::ResNet>("ResNet, which classifies images.");
}

}  // namespace tactus::detail
