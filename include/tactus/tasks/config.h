#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "tactus/data/dataset.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/tasks/family.h"

namespace tactus::tasks {

/// What decides which tokens' rows an adapter trains.
struct TokenUse {
  /// Those of the adapter that will be loaded.
  std::vector<std::int64_t> adapted;
  /// The training data, if more are to be chosen for it.
  std::shared_ptr<const Dataset> data;
};

/// What a model has whatever its task: a family with its sizes, and where its weights come from.
struct Config {
  /// Copies of the config share it.
  std::shared_ptr<Family> family;
  /// It gives the weights, and every value that a recipe leaves out.
  detail::ModelSource from;
  bool weights = true;
  bool strict = true;
  /// By default the tokenizer's.
  std::optional<std::int64_t> vocab_size;
  nn::Recomputation recomputation;
  /// The variants that algorithms make. They are no keys of a recipe, but config.json has them.
  bool alibi = false;
  bool gated = false;

  /// Nothing will be trained, so `from` must have every weight.
  bool is_for_prediction = false;
  /// A checkpoint will be loaded over the weights, so what `from` lacks is of no interest.
  bool is_loaded_over = false;
  /// Its matrices get no memory until a Trainer places them, on its device and in its type.
  bool defers_weights = false;
  /// As in ModelContext.
  bool skips_checksum = false;
  nn::PositionInit position_init = nn::PositionInit::Normal;
  /// For a run that was begun before the unknown keys of a config.json were refused.
  bool ignores_unknown_keys = false;
  /// Tokens were added, so `vocab_size` may exceed the rows of `from`.
  bool grows = false;
  /// The `bos_token_id` and `eos_token_id` that config.json takes over from a pretrained model.
  nlohmann::json token_ids = nlohmann::json::object();
  TokenUse token_use;
  /// For a family that reads images. By default it is the family's.
  std::optional<images::Preprocessing> preprocessing;

  /// Sets the family's sizes from a pretrained model's config.json, and `from` to that model.
  static Config of_pretrained(std::shared_ptr<Family> family, const std::filesystem::path& source);
  bool is_pretrained() const { return !from.empty() && weights; }
  bool is_plain() const { return !alibi && !gated; }
  /// Registers the backbone's parameters in `model`.
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& model,
                                         const nn::Vocabulary& vocabulary) const;

  void declare(OptionSet& options);
};

}  // namespace tactus::tasks
