#pragma once

#include <torch/nn/module.h>

#include <optional>
#include <string_view>
#include <vector>

#include "distributed/process_group.h"
#include "tactus/data/batch.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

/// What the tensors of a step's passes may take on the CPU, for each of a machine's processes.
std::int64_t memory_budget_of(const TrainOptions& train, std::int64_t machine_bytes, int processes);

/// Whether the module is a batch norm, whose statistics are those of a microbatch.
bool is_batch_norm(const torch::nn::Module& module);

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
  /// After so many samples have run out of memory: halves them, or failing that has the model
  /// recompute. It throws if it may not, or cannot. `cause` is what ran out, unless the model did.
  void make_room(std::int64_t too_many, Model& model, std::string_view cause);
  /// Before a step: has the model recompute if the run did so before it was resumed.
  void prepare(Model& model);

  /// Whether the model trains a batch norm, as far as can be told before it runs.
  bool expects_batch_norm(torch::nn::Module& model);
  /// When one has begun to run. Its statistics are those of a microbatch, so it throws if the batch
  /// `is_split` only for lack of memory.
  void note_batch_norm(bool is_split);
  [[noreturn]] void refuse_to_split(std::int64_t too_many) const;

  /// The size that memory has forced, which checkpoints carry.
  std::optional<std::int64_t> found_size() const { return given_ ? std::nullopt : found_; }
  void set_found_size(std::optional<std::int64_t> size) { found_ = size; }
  /// Whether it has forced recomputation, which they carry too. A model cannot go back from that.
  bool has_forced_recomputation() const { return is_recomputing_ || must_recompute_; }
  void set_forced_recomputation(bool is_forced) { must_recompute_ = is_forced && !given_; }

 private:
  void halve(std::int64_t too_many, std::string_view cause);
  /// Returns false if that changes nothing.
  bool start_recomputing(Model& model);

  std::optional<std::int64_t> given_, found_;
  std::int64_t memory_budget_;
  bool is_on_cpu_;
  /// The samples that last ran out of memory, since the Trainer was made.
  std::optional<std::int64_t> too_many_;
  bool has_met_batch_norm_ = false;
  bool must_recompute_ = false;
  bool is_recomputing_ = false;
  std::optional<std::vector<const torch::nn::Module*>> batch_norms_;
};

}  // namespace tactus::detail
