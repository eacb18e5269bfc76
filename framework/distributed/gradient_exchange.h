#pragma once

#include <deque>
#include <memory>
#include <set>
#include <vector>

#include "distributed/buckets.h"

namespace tactus::detail {

/// Adds up buckets of gradients over a group, in the background. Every process must send the same
/// buckets in the same order, and may send each several times in a step. Gradients in bf16 are
/// added up in fp32, and rounded once.
class GradientExchange {
 public:
  struct Options {
    /// A process gets the sums of what it updates only.
    bool scatters = false;
    /// A bucket may be sent more than once before finish().
    bool has_rounds = false;
  };

  GradientExchange(std::shared_ptr<ProcessGroup> group, std::vector<Bucket> buckets,
                   Options options);

  /// Whether any gradients take more memory while they travel.
  bool widens() const;
  const std::vector<Bucket>& buckets() const { return buckets_; }

  /// Takes a bucket's gradients from its parameters, with zeros for those that have none. It first
  /// waits until fewer than `most_under_way` are. If there is no memory, nothing has changed.
  void send(std::size_t bucket, std::size_t most_under_way);
  /// Waits for the sums, and makes them the parameters' gradients. Returns the parameters that this
  /// process sent a gradient of its own for.
  std::set<const void*> finish();

 private:
  struct Transfer {
    std::size_t bucket;
    /// Undefined if it goes to another process.
    at::Tensor sum;
    ProcessGroup::Wait wait;
  };

  Transfer start(std::size_t index, const std::vector<at::Tensor>& gradients) const;
  void receive_oldest();
  bool is_scattered_by_rows(const Bucket& bucket) const {
    return options_.scatters && bucket.owner == Bucket::kByRows;
  }

  std::shared_ptr<ProcessGroup> group_;
  std::vector<Bucket> buckets_;
  Options options_;
  std::deque<Transfer> transfers_;
  std::vector<at::Tensor> sums_;
  std::set<const void*> had_gradient_;
};

}  // namespace tactus::detail
