#pragma once

#include <functional>
#include <string>

#include "tactus/core/model_description.h"
#include "tactus/tasks/config.h"

// Reading and writing Hugging Face's config.json.
namespace tactus::tasks {

/// The `model_type` of a model that algorithms changed, which transformers must not take for the
/// plain one.
inline std::string variant_type(const std::string& model_type) { return "tactus-" + model_type; }

/// Declares the keys that are both a recipe's and config.json's.
void declare_sizes(Config& config, OptionSet& options);

/// Follows a checkpoint of a model that algorithms changed, so that its weights fit.
void read_variant(Config& config, const detail::ModelDescription& description);

/// config.json in the family's declared keys. What Tactus cannot honour in it is an InputError.
nlohmann::json supported_config(Config config, const detail::ModelDescription& description);

/// Reads the variant, and the keys that `wanted` accepts, under the limits that a recipe has.
void read_config_file(Config& config, const detail::ModelDescription& description,
                      const std::function<bool(const std::string&)>& wanted);

/// Sets all of the family's sizes from config.json.
Config described_by(std::shared_ptr<Family> family, const detail::ModelDescription& description);

nlohmann::json config_json(Config config);

}  // namespace tactus::tasks
