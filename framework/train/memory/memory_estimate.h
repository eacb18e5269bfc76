#pragma once

#include <optional>

#include "train/memory/largest_microbatch.h"
#include "train/memory/model_memory.h"
#include "train/memory/pass_memory.h"

namespace tactus::detail {

/// Where a run is to train, which need not be here.
struct Machine {
  bool has_gpus = false;
  /// Of each GPU, or else of the host.
  double bytes = 0;
  /// What Precision::Auto stands for there.
  Precision fastest = Precision::Fp32;
  /// Of the job, and those of them that share a host.
  int processes = 1;
  int local_processes = 1;

  /// What one process's tensors may take. CUDA and the gaps between them need a twentieth of a GPU.
  double available() const { return has_gpus ? 0.95 * bytes : bytes / local_processes; }
};

/// The bytes of a training step, in the process that holds the most.
struct MemoryEstimate {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double averages = 0;
  double teacher = 0;
  /// Of what travels between processes, and of CUDA graphs.
  double buffers = 0;
  /// Empty if they are unknown, and `peak` is then only the least that it can be.
  std::optional<double> activations;
  /// With one microbatch it is below the sum, since gradients come as activations go.
  double peak = 0;

  /// The largest microbatch, once "auto" has settled.
  std::int64_t samples = 0, tokens = 0, longest = 0;
  /// Whether "auto" will turn recomputation on.
  bool forces_recomputation = false;
  /// Whether the passes need more than train.memory_budget_gib even then.
  bool exceeds_budget = false;
  double available = 0;

  /// Empty if that depends on activations that are unknown.
  std::optional<bool> fits() const {
    if (peak > available || exceeds_budget) return false;
    return activations ? std::optional(true) : std::nullopt;
  }
};

/// What an estimate takes from outside a setup.
struct MemoryAssumptions {
  Machine machine;
  /// As if the model had been built with `recompute_layers`, or the data cut to this length.
  bool recomputes = false;
  std::optional<std::int64_t> max_length;
  /// For a model that cannot count its activations.
  std::optional<MeasuredPass> measured;
};

/// Allocates nothing but the microbatches that it looks at. The setup is as for ModelMemory.
MemoryEstimate estimate_memory(const TrainerSetup& setup, const MemoryAssumptions& assumptions,
                               LargestMicrobatch& microbatches);

}  // namespace tactus::detail
