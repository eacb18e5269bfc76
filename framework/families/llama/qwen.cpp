#include "tactus/llama/qwen.h"

namespace tactus::llama {
namespace {

// It counts only with use_sliding_window, which is refused.
void drop_unused_window(nlohmann::json& stored) { stored.erase("sliding_window"); }

}  // namespace

nn::BlockOptions Qwen2::block() const {
  nn::BlockOptions options = LlamaLike::block();
  options.attention.has_bias = true;
  options.attention.output_has_bias = false;
  return options;
}

void Qwen2::normalize_config(nlohmann::json& stored) const {
  LlamaLike::normalize_config(stored);
  drop_unused_window(stored);
}

nn::BlockOptions Qwen3::block() const {
  nn::BlockOptions options = LlamaLike::block();
  options.attention.has_bias = attention_bias;
  options.attention.query_norm = "self_attn.q_norm";
  options.attention.key_norm = "self_attn.k_norm";
  return options;
}

void Qwen3::declare(OptionSet& options) {
  LlamaLike::declare(options);
  options.add("attention_bias", attention_bias, "Whether attention has biases.").fixed();
}

void Qwen3::normalize_config(nlohmann::json& stored) const {
  LlamaLike::normalize_config(stored);
  drop_unused_window(stored);
}

}  // namespace tactus::llama
