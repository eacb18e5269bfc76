#include "train/step/microbatching.h"

#include <algorithm>
#include <format>

#include "ops/memory_budget.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

std::int64_t memory_budget_of(const TrainOptions& train, const Placement& placement) {
  if (train.microbatch_size.samples) return ops::MemoryBudget::kUnlimited;
  if (train.memory_budget_gib) {
    return static_cast<std::int64_t>(*train.memory_budget_gib * (1 << 30));
  }
  return ops::usable_memory() / 2 / placement.local_size;
}

// A TorchScript module's is only known by its buffers.
bool is_batch_norm(const torch::nn::Module& module) {
  const auto is_running_mean = [](const std::string& name) {
    return name.ends_with("running_mean");
  };
  return module.name().find("BatchNorm") != std::string::npos ||
         std::ranges::any_of(module.named_buffers(/*recurse=*/false).keys(), is_running_mean);
}

}  // namespace

Microbatching::Microbatching(const TrainOptions& options, c10::Device device,
                             const Placement& placement)
    : given_(options.microbatch_size.samples),
      memory_budget_(memory_budget_of(options, placement)),
      is_on_cpu_(device.is_cpu()) {}

std::vector<Batch> Microbatching::split(const Batch& batch) const {
  const std::int64_t each = std::min(size().value_or(batch.samples()), batch.samples());
  std::vector<Batch> parts;
  for (std::int64_t first = 0; first < batch.samples(); first += each) {
    parts.push_back(batch.slice(first, std::min(first + each, batch.samples())));
  }
  return parts;
}

void Microbatching::halve(std::int64_t too_many) {
  if (given_) {
    throw Error(std::format(
        "out of memory with {} samples at once; lower train.microbatch_size, or set it to \"auto\"",
        too_many));
  }
  if (too_many == 1) {
    throw Error(
        std::format("out of memory with one sample at once; try shorter samples or recomputation{}",
                    is_on_cpu_ ? ", or raise train.memory_budget_gib" : ""));
  }
  if (has_met_batch_norm_) refuse_to_split(too_many);
  too_many_ = too_many;
  found_ = (too_many + 1) / 2;
  log::info("{} samples at once need too much memory; going on with {}", too_many,
            (too_many + 1) / 2);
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
      "the "
      "model's batch norm; lower train.batch_size{}, or accept that with a train.microbatch_size",
      too_many, is_on_cpu_ ? ", raise train.memory_budget_gib" : ""));
}

}  // namespace tactus::detail
