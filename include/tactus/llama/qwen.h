#pragma once

#include "tactus/llama/llama.h"

namespace tactus::llama {

/// Qwen2 and Qwen2.5 (Yang et al., 2024): Llama with biases on the queries, the keys and the
/// values.
class Qwen2 final : public LlamaLike {
 public:
  Qwen2() : LlamaLike(32768) {}

  tasks::Naming naming() const override { return names_of("qwen2", "Qwen2"); }
  void normalize_config(nlohmann::json& stored) const override;

 private:
  nn::BlockOptions block() const override;
};

/// Qwen3 (Yang et al., 2025): Llama with an RMSNorm on each head's query and key.
class Qwen3 final : public LlamaLike {
 public:
  Qwen3() : LlamaLike(32768) { head_dim = 128; }

  tasks::Naming naming() const override { return names_of("qwen3", "Qwen3"); }
  void declare(OptionSet& options) override;
  void normalize_config(nlohmann::json& stored) const override;

  bool attention_bias = false;

 private:
  nn::BlockOptions block() const override;
};

}  // namespace tactus::llama
