#include "train/step/microbatching.h"

#include <algorithm>
#include <format>
#include <utility>

#include "ops/memory_budget.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/model_features.h"

namespace tactus::detail {

// A TorchScript module's is only known by its buffers.
bool is_batch_norm(const torch::nn::Module& module) {
  const auto is_running_mean = [](const std::string& name) {
    return name.ends_with("running_mean");
  };
  return module.name().find("BatchNorm") != std::string::npos ||
         std::ranges::any_of(module.named_buffers(/*recurse=*/false).keys(), is_running_mean);
}

std::int64_t memory_budget_of(const TrainOptions& train, std::int64_t machine_bytes,
                              int processes) {
  if (train.microbatch_size.samples) return ops::MemoryBudget::kUnlimited;
  if (train.memory_budget_gib) {
    return static_cast<std::int64_t>(*train.memory_budget_gib * (1 << 30));
  }
  return machine_bytes / 2 / processes;
}

Microbatching::Microbatching(const TrainOptions& options, c10::Device device,
                             const Placement& placement)
    : given_(options.microbatch_size.samples),
      memory_budget_(memory_budget_of(options, ops::usable_memory(), placement.local_size)),
      is_on_cpu_(device.is_cpu()) {}

std::vector<Batch> Microbatching::split(const Batch& batch) const {
  const std::int64_t each = std::min(size().value_or(batch.samples()), batch.samples());
  std::vector<Batch> parts;
  for (std::int64_t first = 0; first < batch.samples(); first += each) {
    parts.push_back(batch.slice(first, std::min(first + each, batch.samples())));
  }
  return parts;
}

void Microbatching::halve(std::int64_t too_many, std::string_view cause) {
  const std::string where = cause.empty() ? "" : std::format(" ({})", cause);
  if (given_) {
    throw Error(std::format(
        "out of memory with {} samples at once; lower train.microbatch_size, or set it to "
        "\"auto\"{}",
        too_many, where));
  }
  if (too_many == 1) {
    throw Error(std::format(
        "out of memory with one sample at once{}; try shorter samples{}, or see what `tactus "
        "check` suggests{}",
        is_recomputing_ ? ", even with recomputation" : "",
        is_on_cpu_ ? ", raise train.memory_budget_gib" : "", where));
  }
  if (has_met_batch_norm_) refuse_to_split(too_many);
  too_many_ = too_many;
  found_ = (too_many + 1) / 2;
  log::info("{} samples at once need too much memory; going on with {}", too_many,
            (too_many + 1) / 2);
}

void Microbatching::make_room(std::int64_t too_many, Model& model, std::string_view cause) {
  const bool cannot_split = too_many == 1 || has_met_batch_norm_;
  if (may_halve() && cannot_split && start_recomputing(model)) {
    log::info("{} too much memory; going on with recomputation, which is slower",
              too_many == 1 ? "one sample at once needs" : "the batch needs");
    return;
  }
  halve(too_many, cause);
}

void Microbatching::prepare(Model& model) {
  if (std::exchange(must_recompute_, false)) start_recomputing(model);
}

bool Microbatching::start_recomputing(Model& model) {
  auto* const recomputing = dynamic_cast<SupportsRecomputation*>(&model);
  if (is_recomputing_ || recomputing == nullptr) return false;
  is_recomputing_ = recomputing->use_recomputation();
  return is_recomputing_;
}

bool Microbatching::expects_batch_norm(torch::nn::Module& model) {
  if (!batch_norms_) {
    std::vector<const torch::nn::Module*>& found = batch_norms_.emplace();
    model.apply([&](torch::nn::Module& module) {
      if (is_batch_norm(module)) found.push_back(&module);
    });
  }
  return has_met_batch_norm_ || std::ranges::any_of(*batch_norms_, &torch::nn::Module::is_training);
}

void Microbatching::note_batch_norm(bool is_split) {
  has_met_batch_norm_ = true;
  if (is_split && too_many_) refuse_to_split(*too_many_);
}

void Microbatching::refuse_to_split(std::int64_t too_many) const {
  if (given_) {
    throw Error(std::format("out of memory with {} samples at once; lower train.microbatch_size",
                            too_many));
  }
  throw Error(std::format(
      "out of memory with {} samples at once, and splitting them would change the statistics of "
      "the model's batch norm; lower train.batch_size{}, or accept that with a "
      "train.microbatch_size",
      too_many, is_on_cpu_ ? ", raise train.memory_budget_gib" : ""));
}

}  // namespace tactus::detail
