#pragma once

#include <functional>

#include "data/sampler.h"

namespace tactus::detail {

/// A stretch of an epoch's order, rearranged into batches of samples of similar length.
class LengthPool {
 public:
  struct Entry {
    std::int64_t index;
    bool begins_batch = false;
  };

  /// The pool that has `position`. `index_at` gives the epoch's order.
  LengthPool(const Dataset& data, BatchSize batch_size, DataPosition position,
             const std::function<std::int64_t(std::int64_t)>& index_at, RandomKey key);

  bool holds(DataPosition position) const {
    return position.epoch == start_.epoch && position.sample >= start_.sample &&
           position.sample < start_.sample + std::ssize(entries_);
  }
  Entry at(std::int64_t sample) const { return entries_.at(sample - start_.sample); }

 private:
  DataPosition start_;
  std::vector<Entry> entries_;
};

}  // namespace tactus::detail
