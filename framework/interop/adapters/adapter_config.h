#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "interop/adapters/base_model.h"

namespace tactus::detail {

/// How the names of a Linear's two factors end.
inline constexpr std::string_view kLoraA = ".lora_A.weight";
inline constexpr std::string_view kLoraB = ".lora_B.weight";
/// The same of an embedding's.
inline constexpr std::string_view kLoraEmbeddingA = ".lora_embedding_A";
inline constexpr std::string_view kLoraEmbeddingB = ".lora_embedding_B";
/// How the name ends of the rows that take the place of some tokens' own.
inline constexpr std::string_view kTokenRows = ".token_adapter.trainable_tokens_delta";

/// What PEFT's adapter_config.json says of a LoRA adapter.
struct AdapterConfig {
  BaseModel base;
  /// The class in transformers that was adapted, or its ending, such as "ForCausalLM".
  std::string model_class;
  std::int64_t rank = 8;
  double alpha = 8;
  bool use_rslora = false;
  /// Whether the adapted weights are [in, out].
  bool fan_in_fan_out = false;
  /// It is only written.
  std::vector<std::string> target_modules;
  std::vector<std::string> modules_to_save;
  /// The tokens whose rows it holds, by the end of their layer's path. An empty path stands for the
  /// word embeddings.
  std::map<std::string, std::vector<std::int64_t>> trainable_tokens;
  bool ensure_weight_tying = false;
  /// How the model's names begin and PEFT's do not, where its class is a bare backbone.
  std::string unstored_prefix;

  /// What Tactus cannot honour is an InputError that names the key.
  static AdapterConfig read(const std::filesystem::path& folder);
  /// adapter_config.json, and the checksum of the base.
  FileMap files() const;

  /// What B × A is multiplied by.
  double scale() const;
  /// Whether a weight of the model is the adapter's, and not the base's.
  bool holds(const std::string& weight) const;
  /// Whether a stored weight is of a module's own copy, which is then tied to no other.
  bool is_of_saved_module(const std::string& weight) const;
  /// Whose rows a tensor has whose name ends with kTokenRows.
  std::vector<std::int64_t> tokens_in(const std::string& rows) const;
};

}  // namespace tactus::detail
