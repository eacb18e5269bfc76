#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tactus/core/random.h"
#include "tactus/data/batch_shape.h"
#include "tactus/data/dataset.h"

namespace tactus::detail {

/// The whole state of the data pipeline: how far into which epoch it is.
struct DataPosition {
  std::int64_t epoch = 0;
  std::int64_t sample = 0;

  bool operator==(const DataPosition&) const = default;
};

struct BatchPlan {
  DataPosition start;
  DataPosition next;
  BatchShape shape;
  std::vector<std::int64_t> indices;
  std::int64_t tokens = 0;

  bool completes_epoch() const { return next.epoch > start.epoch; }
};

class LengthPool;

/// Says which samples form the batch at any position, without reading any.
struct Sampler {
  std::shared_ptr<const Dataset> data;
  BatchSize batch_size;
  bool shuffle;
  RandomKey key;
  /// This process among those that share each batch.
  int rank = 0;
  int processes = 1;
  /// An epoch ends without its last batch if that is not full.
  bool drop_last = false;
  /// Sorts the samples by length within pools of about 100 batches, and shuffles those batches.
  bool bucket_by_length = false;
  bool is_training = false;
  /// What follows a batch's number in an error, such as " of the prediction".
  std::string purpose;
  /// The pool that plan() last looked into. So only one thread may call that.
  mutable std::shared_ptr<const LengthPool> pool;

  BatchPlan plan(DataPosition start, const BatchShape& shape) const;
  BatchPlan plan(DataPosition start) const { return plan(start, {batch_size}); }
  /// This process's samples: a stretch of the batch with about its share of the tokens, or none.
  std::span<const std::int64_t> share_of(const BatchPlan& plan) const;
  /// Reads that share, gives it its shape, and gives its samples their keys.
  Batch load(const BatchPlan& plan) const;
  /// Seeds LibTorch's random functions while this process's share is made.
  RandomKey generator_key(const BatchPlan& plan) const;
  std::int64_t batches_in_epoch(std::int64_t epoch) const;
};

}  // namespace tactus::detail
