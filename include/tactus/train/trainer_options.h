#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/data/batch_shape.h"
#include "tactus/ops/kernels.h"
#include "tactus/optim/loss_scaler_options.h"
#include "tactus/train/interval.h"

// The Trainer's tables of a recipe. docs/reference/options.md explains each field.
namespace tactus {

/// Where to train. Auto takes a GPU if there is one.
enum class Device : std::uint8_t { Auto, Cpu, Cuda };

/// The type of the matrices that are trained, and of their gradients. Vectors are always in fp32.
enum class WeightPrecision : std::uint8_t { Fp32, Bf16 };

/// Where and how to run: a recipe's `[run]`.
struct RunOptions {
  /// Empty for a run that stores nothing.
  std::filesystem::path dir;
  std::int64_t seed = 17;
  Device device = Device::Auto;
  Precision precision = Precision::Fp32;
  Kernels kernels = Kernels::Fused;
  bool tf32 = false;
  bool deterministic = false;
  std::optional<std::int64_t> threads;
  std::string resume = "auto";
  bool allow_changes = false;
  bool cuda_graphs = false;
  /// "s3://bucket/prefix" or a folder, in which `dir` is mirrored. Empty for no mirror.
  std::filesystem::path remote;
  Time remote_timeout = "10m";
  /// Only recipes go by it.
  std::int64_t defaults = 2;
  WeightPrecision weight_precision = WeightPrecision::Fp32;

  void declare(OptionSet& options);
};

/// The samples in each forward pass of a process.
struct MicrobatchSize {
  /// Chosen by the Trainer.
  MicrobatchSize() = default;
  MicrobatchSize(std::int64_t count) : samples(count) {}

  std::optional<std::int64_t> samples;
};

/// A Time that knows whether it was given. If not, fit() makes one pass over the data, however long
/// a stream that is, and fit(duration) has no limit.
struct RunLength : Time {
  RunLength() : Time("1ep"), is_given(false) {}
  template <std::convertible_to<Time> Length>
  RunLength(Length length) : Time(length) {}

  bool is_given = true;
};

/// The length of the run and of its batches: a recipe's `[train]`.
struct TrainOptions {
  RunLength max_duration;
  BatchSize batch_size = 32;
  MicrobatchSize microbatch_size;
  std::optional<double> memory_budget_gib;
  Interval eval_interval = "1ep";
  std::optional<Time> iteration_length;
  bool shuffle = true;
  bool drop_last = false;
  bool bucket_by_length = false;
  std::int64_t loader_threads = 1;
  bool eval_first = false;

  void declare(OptionSet& options);
};

/// How often the processes add up their gradients.
enum class Reduction : std::uint8_t { EachStep, EachMicrobatch };

/// How processes share the work: a recipe's `[distributed]`.
struct DistributedOptions {
  std::int64_t zero_stage = 0;
  Reduction reduce = Reduction::EachStep;
  double bucket_mib = 25;
  Time timeout = "10m";
  std::optional<std::int64_t> tensor_parallel;

  /// Whether no process is to hold the whole model.
  bool shards_model() const { return zero_stage == 3 || tensor_parallel > 1; }

  void declare(OptionSet& options);
};

/// What follows a bad step: a recipe's `[recovery]`.
struct RecoveryOptions {
  std::int64_t max_skips_in_a_row = 5;
  bool rollback = false;
  std::optional<double> spike_factor;
  std::int64_t skip_batches = 10;
  std::int64_t max_rollbacks = 3;

  void declare(OptionSet& options);
};

/// Which parts of a checkpoint a run begins with: a recipe's `[load]`.
struct LoadOptions {
  /// A checkpoint of Tactus or another program, or a run folder. Empty to load nothing.
  std::filesystem::path from;
  bool weights_only = false;
  bool optimizer = true;
  bool clock = true;
  bool strict = true;
  std::vector<std::string> ignore;

  void declare(OptionSet& options);
};

namespace detail {
TACTUS_DECLARE_OPTION_TYPE(BatchSize);
TACTUS_DECLARE_OPTION_TYPE(MicrobatchSize);
TACTUS_DECLARE_OPTION_TYPE(RunLength);
}  // namespace detail

}  // namespace tactus
