#include "tactus/data/loader.h"

#include <utility>

namespace tactus::detail {

Loader::Loader(Sampler sampler, Prepare prepare, std::int64_t threads)
    : sampler_(std::move(sampler)),
      prepare_(std::move(prepare)),
      pool_(static_cast<int>(threads)) {}

LoadedBatch Loader::make(const BatchPlan& plan) const {
  Batch batch = sampler_.load(plan);
  prepare_(batch);
  return {std::move(batch), plan.completes_epoch()};
}

void Loader::fill_queue() {
  while (queue_.size() < 2 * pool_.size()) {
    const BatchPlan plan = sampler_.plan(after_queue_);
    after_queue_ = plan.next;
    auto task =
        std::make_shared<std::packaged_task<LoadedBatch()>>([this, plan] { return make(plan); });
    queue_.push_back({plan.start, task->get_future()});
    pool_.run([task] { (*task)(); });
  }
}

LoadedBatch Loader::batch_at(DataPosition position) {
  if (pool_.size() == 0) return make(sampler_.plan(position));
  if (queue_.empty() || queue_.front().start != position) {
    queue_.clear();
    after_queue_ = position;
    fill_queue();
  }
  std::future<LoadedBatch> result = std::move(queue_.front().result);
  queue_.pop_front();
  fill_queue();
  return result.get();
}

}  // namespace tactus::detail
