#pragma once

#include <c10/core/thread_pool.h>

#include <deque>
#include <functional>
#include <future>

#include "tactus/data/batch.h"
#include "tactus/data/sampler.h"

namespace tactus::detail {

struct LoadedBatch {
  Batch batch;
  bool completes_epoch = false;
};

/// Prepares the batches that follow on background threads. A batch depends on its position alone,
/// so the threads change nothing but the waiting.
class Loader {
 public:
  using Prepare = std::function<void(Batch&)>;

  /// With no threads, each batch is made when it is asked for.
  Loader(Sampler sampler, Prepare prepare, std::int64_t threads);

  /// Any position can be asked for; the one after the previous batch is the one that is ready.
  LoadedBatch batch_at(DataPosition position);

 private:
  struct Pending {
    DataPosition start;
    std::future<LoadedBatch> result;
  };

  LoadedBatch make(const BatchPlan& plan) const;
  void fill_queue();

  Sampler sampler_;
  Prepare prepare_;
  std::deque<Pending> queue_;
  DataPosition after_queue_;
  // Last, so that its threads end before what they use.
  c10::ThreadPool pool_;
};

}  // namespace tactus::detail
