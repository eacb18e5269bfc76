#include "tactus/train/trainer_options.h"

#include "core/bucket_address.h"
#include "tactus/core/errors.h"
#include "train/setup/hardware.h"

namespace tactus {
namespace {

bool is_within(const std::filesystem::path& inner, const std::filesystem::path& outer) {
  const auto spelt_out = [](const std::filesystem::path& path) {
    std::error_code unreadable;
    const auto real = std::filesystem::weakly_canonical(absolute(path), unreadable);
    return ((unreadable ? absolute(path) : real) / "").string();
  };
  return spelt_out(inner).starts_with(spelt_out(outer));
}

}  // namespace

void RunOptions::declare(OptionSet& options) {
  options.add("dir", dir, "The folder for logs and checkpoints, relative to the working directory.")
      .relative_to_working_directory()
      .by_default("`runs/` and the recipe's name")
      .check([this] {
        if (detail::is_bucket_address(dir)) {
          throw InputError("expected a folder; a bucket goes in run.remote");
        }
        for (std::filesystem::path part = dir; part.has_relative_path();
             part = part.parent_path()) {
          if (std::filesystem::is_regular_file(part)) {
            throw InputError("cannot create the folder: " + part.string() + " is a file");
          }
        }
      });
  options.add("seed", seed, "Decides the initial weights, the order of samples, masks and dropout.")
      .at_least(0)
      .fixed();
  options
      .add_choice("device", device, {"auto", "cpu", "cuda"},
                  "Where to train. `auto` takes the GPU of the local rank, and the CPU only on a "
                  "machine that has no GPU.")
      .check([this] {
        if (device == Device::Cuda) detail::uses_gpus(device);
      });
  options.add_choice("precision", precision, {"fp32", "bf16", "fp16", "auto"},
                     "The dtype of matmuls. `auto` is bf16 on a GPU or a CPU that has it, and "
                     "otherwise fp32.");
  options.add_choice("weight_precision", weight_precision, {"fp32", "bf16"},
                     "The dtype of the trained matrices and their gradients. `bf16` halves them, "
                     "rounds updates stochastically, and needs a `precision` of bf16.");
  options.add_choice("kernels", kernels, {"fused", "reference"},
                     "Tactus's own kernels, or their slower references in plain ATen.");
  options.add("tf32", tf32, "Let a GPU round the inputs of fp32 matmuls to 10 bits.");
  options.add("deterministic", deterministic,
              "Use only GPU kernels that repeat bit for bit, at some cost. The CPU's always do.");
  options.add("cuda_graphs", cuda_graphs,
              "Replay a model's layers as CUDA graphs, for small batches in bf16 or fp16. This has "
              "not run on a GPU yet.");
  options.add("threads", threads, "How many threads compute.")
      .at_least(1)
      .at_most(1024)
      .by_default("the cores, shared among the processes");
  options
      .add("resume", resume,
           "`auto` continues from the newest sound checkpoint, and `never` refuses a folder that "
           "holds a run. Anything else is a checkpoint's name or path.")
      .check([this] {
        if (resume.empty()) throw InputError(R"(expected "auto", "never" or a checkpoint)");
      });
  options.add("allow_changes", allow_changes,
              "Resume even though the data, the vocabulary or a fixed key has changed.");
  options
      .add("remote", remote,
           "`s3://bucket/prefix` or a folder, in which the run is mirrored and from which an empty "
           "`dir` resumes.")
      .relative_to_working_directory()
      .check([this] {
        if (!detail::is_bucket_address(remote) &&
            remote.native().find("://") != std::string::npos) {
          throw InputError("expected s3://bucket/prefix or a folder");
        }
      });
  options
      .add("remote_timeout", remote_timeout,
           "How long the end of a run waits for a `remote` that fails, before the run fails too.")
      .check([this] {
        if (remote_timeout.unit() != TimeUnit::WallTime) {
          throw InputError("expected wall time, such as \"10m\"");
        }
      });
  options
      .add("defaults", defaults,
           "The edition of the defaults for the keys that the recipe leaves out. CHANGELOG.md says "
           "how they differ.")
      .at_least(1)
      .at_most(2)
      .formerly([this] { defaults = 1; })
      .by_default("the edition that the run began with, or the newest");
  options.review({"remote", "dir"}, [this](Review& review) {
    if (remote.empty() || dir.empty() || detail::is_bucket_address(remote)) return;
    if (is_within(remote, dir) || is_within(dir, remote)) {
      review.fail("remote", "it and run.dir must not be one within the other");
    }
  });
}

void TrainOptions::declare(OptionSet& options) {
  options.add("max_duration", max_duration, "How long to train.").required().check([this] {
    if (max_duration.unit() == TimeUnit::Duration) {
      throw InputError("dur is a fraction of this; use another unit");
    }
    if (max_duration.count() == 0) throw InputError("expected a time above zero");
  });
  options
      .add("batch_size", batch_size,
           "Samples in each optimizer step over all processes, or a budget such as `\"4096tok\"`.")
      .at_least(1)
      .check([this] {
        if (batch_size.count < 1) throw InputError("expected at least one token");
      });
  options
      .add("microbatch_size", microbatch_size,
           "Samples in each forward pass of a process. It changes the memory needed, not the "
           "gradient. `auto` halves the batch until it fits, and then recomputes the layers.")
      .at_least(1);
  options
      .add("memory_budget_gib", memory_budget_gib,
           "For `auto` on the CPU: what a process's activations and gradients may take.")
      .above(0)
      .at_most(1e9)
      .by_default("half of the memory, shared among the processes");
  options.add("eval_interval", eval_interval,
              "How often to evaluate. The end of the run counts too.");
  options.add("eval_first", eval_first,
              "Also evaluate before the first step. Savers and stoppers ignore that score.");
  options.add("iteration_length", iteration_length, "The epochs in one iteration.").check([this] {
    if (iteration_length &&
        (iteration_length->unit() != TimeUnit::Epoch || iteration_length->count() == 0)) {
      throw InputError("expected a number of epochs, such as \"2ep\"");
    }
  });
  options.add("shuffle", shuffle, "Take the samples in a new order in each epoch.").fixed();
  options.add("drop_last", drop_last, "Leave out an epoch's last batch if it is not full.").fixed();
  options
      .add("bucket_by_length", bucket_by_length,
           "Sort the samples by length within pools of about 100 batches, and shuffle those "
           "batches.")
      .fixed();
  options
      .add("loader_threads", loader_threads,
           "Threads that prepare batches; 0 does it between steps.")
      .at_least(0)
      .at_most(256);
  options.review({"max_duration", "eval_interval", "iteration_length"}, [this](Review& review) {
    if (iteration_length) return;
    constexpr std::string_view kCause = "a time in iter needs train.iteration_length";
    if (max_duration.unit() == TimeUnit::Iteration) review.fail("max_duration", kCause);
    if (eval_interval.every().value_or(0).unit() == TimeUnit::Iteration) {
      review.fail("eval_interval", kCause);
    }
  });
}

void DistributedOptions::declare(OptionSet& options) {
  options
      .add("zero_stage", zero_stage,
           "1 shares out the optimizer's state, 2 the gradients too, and 3 the parameters as well.")
      .at_least(0)
      .at_most(3);
  options
      .add("tensor_parallel", tensor_parallel,
           "Split the heads, the MLPs and the vocabulary over this many processes.")
      .at_least(1)
      .at_most(1024)
      .by_default("`1`");
  options.add_choice("reduce", reduce, {"step", "microbatch"},
                     "How often gradients are added up over the processes, in stages 0 to 2.");
  options.add("bucket_mib", bucket_mib, "How much of the gradient is sent at a time.")
      .above(0)
      .at_most(1e6);
  options.add("timeout", timeout, "How long to wait for another process before the job ends.")
      .above(0)
      .check([this] {
        if (timeout.unit() != TimeUnit::WallTime) {
          throw InputError("expected wall time, such as \"10m\"");
        }
      });
}

void RecoveryOptions::declare(OptionSet& options) {
  options
      .add(
          "max_skips_in_a_row", max_skips_in_a_row,
          "The run fails when this many steps in a row have a loss or gradient that is not finite.")
      .at_least(1);
  options.add("rollback", rollback,
              "At such a step, go back to a checkpoint and skip the offending data.");
  options
      .add("spike_factor", spike_factor,
           "Also roll back when the loss exceeds this multiple of its recent average.")
      .above(1);
  options
      .add("skip_batches", skip_batches,
           "How many batches a rollback skips, ending with the bad step's.")
      .at_least(1);
  options
      .add("max_rollbacks", max_rollbacks, "The run fails when it needs more rollbacks than this.")
      .at_least(1);
  options.review({"spike_factor", "rollback"}, [this](Review& review) {
    if (spike_factor && !rollback) review.fail("spike_factor", "it needs rollback = true");
  });
}

void LoadOptions::declare(OptionSet& options) {
  options.add("from", from,
              "A checkpoint of Tactus, `torch.save` or DeepSpeed, or a run folder: for its newest "
              "checkpoint if the clock is taken, and otherwise for its model.");
  options.add("weights_only", weights_only, "Take the weights and nothing else.");
  options.add("optimizer", optimizer, "Take the optimizer's state.");
  options.add("clock", clock,
              "Take the clock, and with it the place in the schedule and the data, the random "
              "state, and the state of callbacks and algorithms.");
  options.add(
      "strict", strict,
      "Refuse weights that are missing, unexpected or of another shape. Otherwise list them.");
  options.add("ignore", ignore, "Patterns of weight names to leave as they were initialised.");
  options.review({"from"}, [this](Review& review) {
    if (from.empty() && (weights_only || !optimizer || !clock || !strict || !ignore.empty())) {
      review.fail("from", "the other keys of [load] need it");
    }
  });
}

namespace detail {

template <>
std::string OptionType<BatchSize>::name() {
  return "integer or tokens";
}
template <>
BatchSize OptionType<BatchSize>::read(const Value& value) {
  const auto* const text = value.as<std::string>();
  if (text == nullptr) return OptionType<std::int64_t>::read(value);
  if (text->ends_with("tok")) return BatchSize::tokens(Time::parse(*text).count());
  if (text->ends_with("sp")) return Time::parse(*text).count();
  fail_expecting("a number of samples, or a budget such as \"4096tok\"", value);
}
template <>
std::optional<Value> OptionType<BatchSize>::write(const BatchSize& field) {
  return field.in_tokens ? Value{std::to_string(field.count) + "tok"} : Value{field.count};
}

template <>
std::string OptionType<MicrobatchSize>::name() {
  return "integer or `auto`";
}
template <>
MicrobatchSize OptionType<MicrobatchSize>::read(const Value& value) {
  const auto* const text = value.as<std::string>();
  if (text == nullptr) return OptionType<std::int64_t>::read(value);
  if (*text != "auto") fail_expecting("a number of samples or \"auto\"", value);
  return {};
}
template <>
std::optional<Value> OptionType<MicrobatchSize>::write(const MicrobatchSize& field) {
  return field.samples ? Value{*field.samples} : Value{std::string("auto")};
}

template <>
std::string OptionType<RunLength>::name() {
  return OptionType<Time>::name();
}
template <>
RunLength OptionType<RunLength>::read(const Value& value) {
  return OptionType<Time>::read(value);
}
template <>
std::optional<Value> OptionType<RunLength>::write(const RunLength& field) {
  return OptionType<Time>::write(field);
}

}  // namespace detail
}  // namespace tactus
