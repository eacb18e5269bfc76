#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "tactus/pretrained/model_source.h"
#include "tactus/tasks/family.h"

namespace tactus::tasks {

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
  /// The model is to be sharded, so its matrices get no memory until a Trainer places them.
  bool defers_weights = false;
  nn::PositionInit position_init = nn::PositionInit::Normal;
  /// For a run that was begun before the unknown keys of a config.json were refused.
  bool ignores_unknown_keys = false;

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
