#pragma once

#include <torch/nn/module.h>

#include <optional>
#include <vector>

#include "distributed/process_group.h"
#include "tactus/data/batch.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

/// How many samples go through the model at once: as many as the recipe says, or as fit in memory.
class Microbatching {
 public:
  Microbatching(const TrainOptions& options, c10::Device device, const Placement& placement);

  /// Empty for the whole batch.
  std::optional<std::int64_t> size() const { return given_ ? given_ : found_; }
  std::vector<Batch> split(const Batch& batch) const;
  /// For an ops::MemoryBudget.
  std::int64_t memory_budget() const { return memory_budget_; }
  bool may_halve() const { return !given_; }
  /// After so many samples have run out of memory. It throws if it may not, or cannot.
  void halve(std::int64_t too_many);

  /// Whether the model trains a batch norm, as far as can be told before it runs.
  bool expects_batch_norm(torch::nn::Module& model);
  /// When one has begun to run. Its statistics are those of a microbatch, so it throws if the batch
  /// `is_split` only for lack of memory.
  void note_batch_norm(bool is_split);
  [[noreturn]] void refuse_to_split(std::int64_t too_many) const;

  /// The size that memory has forced, which checkpoints carry.
  std::optional<std::int64_t> found_size() const { return given_ ? std::nullopt : found_; }
  void set_found_size(std::optional<std::int64_t> size) { found_ = size; }

 private:
  std::optional<std::int64_t> given_, found_;
  std::int64_t memory_budget_;
  bool is_on_cpu_;
  /// The samples that last ran out of memory, since the Trainer was made.
  std::optional<std::int64_t> too_many_;
  bool has_met_batch_norm_ = false;
  std::optional<std::vector<const torch::nn::Module*>> batch_norms_;
};

}  // namespace tactus::detail
