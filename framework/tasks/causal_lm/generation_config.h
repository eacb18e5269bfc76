#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "tactus/core/model_description.h"
#include "tactus/train/text_generator.h"
#include "tasks/causal_lm/decoding.h"

namespace tactus::tasks {

inline constexpr const char* kGenerationConfigFile = "generation_config.json";

/// A pretrained model's generation_config.json. Without one, the same keys of its config.json.
nlohmann::json generation_settings_of(const detail::ModelDescription& model);

/// How a model's own files say that it writes; docs/reference/generate.md has the verdict on each
/// key.
class GenerationConfig {
 public:
  /// The tokenizer adds its end token, and what its chat template closes a turn with.
  GenerationConfig(nlohmann::json settings, const Tokenizer& tokenizer);

  /// With the options that are set in place of its own. A setting that would change the text and
  /// that Tactus cannot honour is an InputError.
  Decoding decoding(const GenerationOptions& options) const;
  /// generation_config.json.
  std::string file() const;

 private:
  nlohmann::json settings_;
  std::int64_t tokens_;
  std::set<TokenId> stop_tokens_;
  std::vector<std::string> stop_markers_;
};

}  // namespace tactus::tasks
