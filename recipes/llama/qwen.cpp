#include "tactus/llama/qwen.h"

#include "tactus/core/errors.h"

namespace tactus::llama {
namespace {

void refuse_sliding_windows(const nlohmann::json& stored) {
  if (stored.value("use_sliding_window", nlohmann::json(false)) != false) {
    throw InputError("use_sliding_window is true, and only false is supported");
  }
  for (const nlohmann::json& type : stored.value("layer_types", nlohmann::json())) {
    if (type != "full_attention") {
      throw InputError("layer_types has " + type.dump() +
                       R"(, and only "full_attention" is supported)");
    }
  }
}

}  // namespace

nn::BlockOptions Qwen2::block() const {
  nn::BlockOptions options = LlamaLike::block();
  options.attention.has_bias = true;
  options.attention.output_has_bias = false;
  return options;
}

void Qwen2::normalize_config(nlohmann::json& stored) const {
  LlamaLike::normalize_config(stored);
  refuse_sliding_windows(stored);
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
  refuse_sliding_windows(stored);
}

}  // namespace tactus::llama
