#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "tactus/config/options.h"

namespace tactus::bert {

/// The shape of a BERT, with the names and the defaults of Hugging Face's BertConfig.
struct Config {
  /// A Hugging Face folder, which gives the weights and every value that a recipe leaves out.
  std::filesystem::path from;
  /// By default the tokenizer's.
  std::optional<std::int64_t> vocab_size;
  std::int64_t num_hidden_layers = 12;
  std::int64_t hidden_size = 768;
  std::int64_t num_attention_heads = 12;
  std::int64_t intermediate_size = 3072;
  std::int64_t max_position_embeddings = 512;
  std::int64_t type_vocab_size = 2;
  double hidden_dropout_prob = 0.1;
  double attention_probs_dropout_prob = 0.1;
  double initializer_range = 0.02;
  double layer_norm_eps = 1e-12;
  bool recompute_attention = false;
  bool recompute_gelu = false;
  bool recompute_layers = false;
  /// The variants that algorithms make. They are no keys of a recipe, but config.json has them.
  bool alibi = false;
  bool gated = false;

  /// The values of a folder's config.json, with `from` set to the folder.
  static Config of_pretrained(const std::filesystem::path& folder);
  /// Follows a checkpoint of a model that algorithms changed, so that its weights fit.
  void take_variant_of(const std::filesystem::path& checkpoint);
  bool is_plain() const { return !alibi && !gated; }
  /// For config.json.
  nlohmann::json to_json() const;

  void declare(OptionSet& options);
};

}  // namespace tactus::bert
