#include "data/loader.h"

#include <utility>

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

LoadedBatch Loader::make(const BatchPlan& plan) const {
  Batch batch = sampler_.load(plan);
  if (batch.samples() > 0) prepare_(batch);
  return {std::move(batch), std::ssize(plan.indices), plan.tokens, plan.completes_epoch()};
}

void Loader::fill_queue() {
  while (queue_.size() < 2 * pool_.size()) {
    const Request request = request_at(after_queue_);
    const BatchPlan plan = sampler_.plan(request.start, request.shape);
    after_queue_.advance(std::ssize(plan.indices), plan.tokens, {}, plan.completes_epoch());
    after_queue_.now = after_queue_.after;
    auto task =
        std::make_shared<std::packaged_task<LoadedBatch()>>([this, plan] { return make(plan); });
    queue_.push_back({request, task->get_future()});
    pool_.run([task] { (*task)(); });
  }
}

LoadedBatch Loader::batch_at(const Progress& progress) {
  const Request request = request_at(progress);
  if (pool_.size() == 0) return make(sampler_.plan(request.start, request.shape));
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
