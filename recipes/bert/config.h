#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include <c10/core/DeviceType.h>
#include "tactus/config/options.h"
#include "tactus/core/model_description.h"
#include "tactus/pretrained/model_source.h"

namespace tactus::bert {

/// The shape of a BERT, with the names and the defaults of Hugging Face's BertConfig.
struct Config {
  /// It gives the weights, and every value that a recipe leaves out.
  detail::ModelSource from;
  bool weights = true;
  bool strict = true;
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

  /// Nothing will be trained, so `from` must have every weight.
  bool is_for_prediction = false;
  /// A checkpoint will be loaded over the weights, so what `from` lacks is of no interest.
  bool is_loaded_over = false;
  /// On the meta device, weights have shapes and no memory.
  c10::DeviceType weights_on = c10::kCPU;

  /// The values of a config.json. What Tactus cannot honour in it is an InputError.
  static Config described_by(const detail::ModelDescription& description);
  /// The same, with `from` set.
  static Config of_pretrained(const std::filesystem::path& source);
  /// Follows a checkpoint of a model that algorithms changed, so that its weights fit.
  void take_variant_of(const detail::ModelDescription& checkpoint);
  bool is_pretrained() const { return !from.empty() && weights; }
  bool is_plain() const { return !alibi && !gated; }
  /// For config.json.
  nlohmann::json to_json() const;

  void declare(OptionSet& options);
};

}  // namespace tactus::bert
