#include "data/loader.h"

#include <format>
#include <utility>

#include "data/blame.h"
#include "ops/interception/own_generator.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

Loader::Loader(Sampler sampler, Prepare prepare, std::int64_t threads, Shape shape)
    : sampler_(std::move(sampler)),
      prepare_(std::move(prepare)),
      shape_(std::move(shape)),
      pool_(static_cast<int>(threads)) {}

Loader::Request Loader::request_at(const Progress& progress) const {
  Request request{{progress.now.epoch, progress.now.sample_in_epoch}, {sampler_.batch_size}};
  if (shape_) shape_(progress, request.shape);
  return request;
}

Batch Loader::load(const BatchPlan& plan, std::int64_t number) const {
  try {
    return sampler_.load(plan);
  } catch (...) {
    const std::span<const std::int64_t> indices = sampler_.share_of(plan);
    const Sampler alone{.data = sampler_.data,
                        .batch_size = 1,
                        .shuffle = false,
                        .key = sampler_.key,
                        .is_training = sampler_.is_training};
    const std::string sample = failing_sample(
        std::ssize(indices),
        [&](std::int64_t i) {
          alone.load({.start = plan.start, .shape = plan.shape, .indices = {indices[i]}});
        },
        [&](std::int64_t i) { return sampler_.data->describe_sample(indices[i]); });
    throw_blaming(std::format("dataset \"{}\"", sampler_.data->name()),
                  std::format("batch {}{}", number, sampler_.purpose), sample, message_of());
  }
}

LoadedBatch Loader::make(const BatchPlan& plan, std::int64_t number) const {
  const ops::OwnGenerator generator(sampler_.generator_key(plan).bits());
  Batch batch = load(plan, number);
  if (batch.samples() > 0) prepare_(batch);
  return {std::move(batch), std::ssize(plan.indices), plan.tokens, plan.completes_epoch()};
}

void Loader::fill_queue() {
  while (queue_.size() < 2 * pool_.size()) {
    const Request request = request_at(after_queue_);
    const BatchPlan plan = sampler_.plan(request.start, request.shape);
    after_queue_.advance(std::ssize(plan.indices), plan.tokens, {}, plan.completes_epoch());
    after_queue_.now = after_queue_.after;
    auto task = std::make_shared<std::packaged_task<LoadedBatch()>>(
        [this, plan, number = after_queue_.now.batch] { return make(plan, number); });
    queue_.push_back({request, task->get_future()});
    pool_.run([task] { (*task)(); });
  }
}

LoadedBatch Loader::batch_at(const Progress& progress) {
  const Request request = request_at(progress);
  if (pool_.size() == 0) {
    return make(sampler_.plan(request.start, request.shape), progress.now.batch + 1);
  }
  if (queue_.empty() || queue_.front().request != request) {
    queue_.clear();
    after_queue_ = progress;
    fill_queue();
  }
  std::future<LoadedBatch> result = std::move(queue_.front().result);
  queue_.pop_front();
  after_queue_.now.wall_time = progress.now.wall_time;
  fill_queue();
  return result.get();
}

}  // namespace tactus::detail
