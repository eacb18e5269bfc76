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

}  // namespace

Microbatching::Microbatching(const TrainOptions& options, c10::Device device,
                             const Placement& placement)
    : given_(options.microbatch_size.samples),
      memory_budget_(memory_budget_of(options, placement)),
      is_on_cpu_(device.is_cpu()) {
  if (is_on_cpu_ && !given_) ops::install_counting_allocator();
}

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
  found_ = (too_many + 1) / 2;
  log::info("{} samples at once need too much memory; going on with {}", too_many,
            (too_many + 1) / 2);
}

}  // namespace tactus::detail
