#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recipe/recipe.h"
#include "train/memory/memory_estimate.h"

namespace tactus::detail {

/// A way to need less memory.
struct MemoryChange {
  /// Each for --set.
  std::vector<std::string> assignments;
  /// For --nproc.
  std::optional<int> processes;
  /// For data.train.max_length.
  std::optional<std::int64_t> max_length;

  /// The flags of `tactus train` that make it.
  std::string flags() const;
};

struct MemoryAdvice {
  MemoryChange change;
  MemoryEstimate estimate;
};

/// Works out whether a recipe fits on a machine, and what to change if it does not.
class MemoryCheck {
 public:
  /// `setup` is the recipe's, before it goes into a Trainer.
  MemoryCheck(RecipeSource source, const Recipe& recipe, TrainerSetup setup,
              const Machine& machine);
  // What finds the microbatches points to its setup.
  MemoryCheck(const MemoryCheck&) = delete;
  MemoryCheck& operator=(const MemoryCheck&) = delete;

  /// Once the algorithms have seen INIT, and before the model is placed.
  void survey();
  /// After a step on the CPU: measures the activations, if the model could not count them. `turn`
  /// is that step's.
  void measure(Precision precision, const std::string& turn);

  /// The bytes that one process needs for the whole model, without activations.
  double whole_model_bytes() const { return whole_model_bytes_; }
  const Machine& machine() const { return assumptions_.machine; }
  bool is_measured() const { return assumptions_.measured.has_value(); }
  /// Empty if the data or the optimizer failed, and failure() then says how.
  const std::optional<MemoryEstimate>& estimate() const { return estimate_; }
  const std::exception_ptr& failure() const { return failure_; }
  const std::vector<MemoryAdvice>& advice() const { return advice_; }

 private:
  void update();
  /// Empty if the recipe cannot be changed so.
  std::optional<MemoryEstimate> estimate_with(const MemoryChange& change);
  std::vector<MemoryChange> candidates(const MemoryEstimate& now) const;
  void advise(const MemoryEstimate& now);
  void advise_together(const std::vector<MemoryChange>& changes, MemoryEstimate best);
  void advise_more_processes();

  RecipeSource source_;
  const Recipe& recipe_;
  TrainerSetup setup_;
  MemoryAssumptions assumptions_;
  std::optional<LargestMicrobatch> microbatches_;
  /// The model as it would be with LoRA.
  std::shared_ptr<Model> adapted_;
  double whole_model_bytes_ = 0;
  std::optional<MemoryEstimate> estimate_;
  std::exception_ptr failure_;
  std::vector<MemoryAdvice> advice_;
};

}  // namespace tactus::detail
