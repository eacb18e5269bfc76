#include "distributed/full_sharding.h"

#include <ATen/core/grad_mode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "ops/autocast.h"

namespace tactus::detail {

FullSharding::FullSharding(Parts parts, const Units& units, std::int64_t bucket_bytes,
                           Precision precision)
    : Parallelism(std::move(parts)),
      rest_(data_group(),
            make_buckets(units.rest, Sharing::ByRows, data_group()->size(), bucket_bytes)),
      exchange_(data_group(), gradient_buckets(units, bucket_bytes),
                {.scatters = true, .has_rounds = true}) {
  std::optional<at::ScalarType> narrow;
  if (precision != Precision::Fp32) narrow = ops::scalar_type_of(precision);
  TensorMap all;
  for (const auto& [name, tensor] : units.rest) all[name] = tensor;
  blocks_.reserve(units.blocks.size());
  for (const std::vector<NamedParameter>& block : units.blocks) {
    blocks_.emplace_back(data_group(),
                         make_buckets(block, Sharing::ByRows, data_group()->size(), bucket_bytes),
                         narrow);
    for (const auto& [name, tensor] : block) all[name] = tensor;
  }
  weights_ = gradients_ = updates_ = weights_.with_shared_rows(all);
  make_schedule();
}

std::vector<Bucket> FullSharding::gradient_buckets(const Units& units, std::int64_t bytes) {
  const TensorMap updated = Parallelism::tensors_to_update();
  std::vector<Bucket> buckets;
  const auto add = [&](std::vector<NamedParameter> unit) {
    std::erase_if(unit, [&](const NamedParameter& each) { return !updated.contains(each.name); });
    first_buckets_.push_back(buckets.size());
    std::ranges::move(make_buckets(unit, Sharing::ByRows, data_group()->size(), bytes),
                      std::back_inserter(buckets));
  };
  for (const std::vector<NamedParameter>& block : units.blocks) add(block);
  add(units.rest);
  return buckets;
}

void FullSharding::make_schedule() {
  const std::size_t count = blocks_.size();
  const auto reduce = [this](std::size_t block) {
    for (std::size_t bucket = first_buckets_[block]; bucket < first_buckets_[block + 1]; ++bucket) {
      schedule_.push_back({Task::Kind::Reduce, bucket});
    }
    most_under_way_ = std::max(most_under_way_, first_buckets_[block + 1] - first_buckets_[block]);
  };
  for (std::size_t block = 0; block < count; ++block) {
    schedule_.push_back({Task::Kind::Gather, block});
  }
  // The last block stays from the forward pass. Autograd takes later operations first, so a block's
  // gradients are complete when the one before it begins.
  backward_marks_.resize(count);
  for (std::size_t block = count; block-- > 0;) {
    if (block > 0) schedule_.push_back({Task::Kind::Gather, block - 1});
    if (block + 1 < count) reduce(block + 1);
    backward_marks_[block] = schedule_.size();
  }
  reduce(0);
}

void FullSharding::begin_passes(Passes passes) {
  if (open_scopes_ > 0 && passes_ == Passes::ForwardAndBackward) {
    throw Error("with zero_stage = 3, the model cannot predict at the events of a microbatch");
  }
  if (open_scopes_++ > 0) return;
  passes_ = passes;
  ended_passes_ = 0;
  for (GatheredWeights& block : blocks_) block.open(passes == Passes::ForwardAndBackward);
  rest_.open(/*keeps_shapes=*/false);
  rest_.prefetch();
  rest_.complete();
}

// NOLINTNEXTLINE(bugprone-exception-escape): the parameters take back what they had
void FullSharding::end_passes() noexcept {
  rewind();
  if (--open_scopes_ > 0) return;
  for (GatheredWeights& block : blocks_) block.close();
  rest_.close();
}

void FullSharding::rewind() {
  next_task_ = 0;
  is_backward_ = false;
  running_.reset();
}

at::Tensor FullSharding::fetch(std::size_t block, const at::Tensor& parameter) {
  if (open_scopes_ == 0) {
    throw Error("with zero_stage = 3, the model runs only through the Trainer or a Control");
  }
  if (running_ && (is_backward_ ? block > *running_ : block < *running_)) {
    if (passes_ == Passes::ForwardAndBackward) {
      throw Error("zero_stage = 3 needs a model that runs its blocks once in a pass, and in order");
    }
    end_pass();  // Generating makes one pass after another.
  }
  const at::NoGradGuard no_gradients;
  const ops::NoAutocast own_types;
  running_ = block;
  run_tasks_until(is_backward_ ? backward_marks_[block] : std::min(block + 2, blocks_.size()));
  blocks_[block].complete();
  return blocks_[block].whole(parameter);
}

void FullSharding::run_uneven_passes(const std::function<void()>& work) {
  if (announces_passes_) {
    work();
    return;
  }
  if (next_task_ > 0) end_pass();
  {
    announces_passes_ = true;
    const auto reset = c10::make_scope_exit([this] { announces_passes_ = false; });
    work();
  }
  if (next_task_ > 0) end_pass();
  while (any_process_has_pass(false)) end_pass();
}

bool FullSharding::any_process_has_pass(bool this_one_has) const {
  return data_group()->sum_numbers({this_one_has ? 1.0 : 0.0})[0] > 0;
}

void FullSharding::run_tasks_until(std::size_t end) {
  if (announces_passes_ && next_task_ == 0) any_process_has_pass(true);
  for (; next_task_ < end; ++next_task_) {
    const Task task = schedule_[next_task_];
    if (task.kind == Task::Kind::Reduce) {
      exchange_.send(task.index, most_under_way_);
    } else {
      release_others();
      blocks_[task.index].prefetch();
    }
  }
}

void FullSharding::release_others() {
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    if (block != running_) blocks_[block].release();
  }
}

void FullSharding::begin_backward(bool /*is_last_pass*/) { is_backward_ = true; }

void FullSharding::end_pass() {
  const at::NoGradGuard no_gradients;
  running_.reset();
  run_tasks_until(passes_ == Passes::Forward ? blocks_.size() : schedule_.size());
  release_others();
  rewind();
  ++ended_passes_;
}

std::set<const void*> FullSharding::sum_gradients(std::int64_t passes) {
  while (ended_passes_ < passes) end_pass();
  // First, since this is when a process holds the most.
  rest_.release();
  for (std::size_t bucket = first_buckets_.back(); bucket < exchange_.buckets().size(); ++bucket) {
    exchange_.send(bucket, most_under_way_);
  }
  return exchange_.finish();
}

}  // namespace tactus::detail
