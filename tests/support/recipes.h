#pragma once

// First, for its order of LibTorch and Catch2.
#include "support/toys.h"

#include "recipe/assembly.h"
#include "support/program.h"
#include "tactus/recipes/standard_registry.h"
#include "weights/lazy_tensor.h"

namespace tactus::test {

/// The Project's recipe.toml with assignments, built in this process so that a test can add to it.
struct Assembled {
  explicit Assembled(const Strings& assignments = {})
      : recipe({"recipe.toml", assignments}, registry),
        setup(detail::assemble_for_training(recipe, registry)) {}

  /// The model's, which no Trainer has placed.
  TensorMap weights() const { return detail::materialized(setup.model->weights()); }

  Registry registry = standard_registry();
  detail::Recipe recipe;
  TrainerSetup setup;
};

/// One key of the lines of a run's metrics.jsonl that have it, by batch.
inline std::map<std::int64_t, double> logged(const fs::path& run, const std::string& key,
                                             const std::string& kind = "train") {
  std::map<std::int64_t, double> values;
  for (const nlohmann::json& line : metrics_of(run, kind)) {
    if (line.contains(key)) values[line["batch"]] = line[key];
  }
  return values;
}

using Batches = std::vector<std::int64_t>;

inline Batches batches_with(const fs::path& run, const std::string& key) {
  Batches batches;
  for (const auto& [batch, value] : logged(run, key)) batches.push_back(batch);
  return batches;
}

}  // namespace tactus::test
