#pragma once

#include <c10/core/thread_pool.h>

#include <deque>
#include <functional>
#include <future>

#include "data/sampler.h"
#include "tactus/core/progress.h"
#include "tactus/data/batch.h"

namespace tactus::detail {

struct LoadedBatch {
  /// This process's share, which may be empty.
  Batch batch;
  /// Of the whole batch.
  std::int64_t samples = 0;
  std::int64_t tokens = 0;
  bool completes_epoch = false;
};

/// Prepares the batches that follow on background threads, for the clock as it is planned to be.
/// One that was planned wrongly is made again, so the threads change nothing but the waiting.
class Loader {
 public:
  using Prepare = std::function<void(Batch&)>;
  using Shape = std::function<void(const Progress&, BatchShape&)>;

  /// With no threads, each batch is made when it is asked for. `shape` runs on the caller's.
  Loader(Sampler sampler, Prepare prepare, std::int64_t threads, Shape shape = {});

  /// The batch that begins at `progress.now`. Any time can be asked for; the one after the
  /// previous batch is the one that is ready.
  LoadedBatch batch_at(const Progress& progress);

 private:
  struct Request {
    DataPosition start;
    BatchShape shape;

    bool operator==(const Request&) const = default;
  };
  struct Pending {
    Request request;
    std::future<LoadedBatch> result;
  };

  Request request_at(const Progress& progress) const;
  /// `number` is the batch's, for errors.
  Batch load(const BatchPlan& plan, std::int64_t number) const;
  LoadedBatch make(const BatchPlan& plan, std::int64_t number) const;
  void fill_queue();

  Sampler sampler_;
  Prepare prepare_;
  Shape shape_;
  std::deque<Pending> queue_;
  Progress after_queue_;
  // Last, so that its threads end before what they use.
  c10::ThreadPool pool_;
};

}  // namespace tactus::detail
