#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "distributed/partition.h"

namespace tactus::detail {

/// What layers need in order to work on a part of their weights, together with the rest of a tensor
/// group. They first say how their parameters are split, and the Trainer then places those.
class TensorParallel {
 public:
  explicit TensorParallel(Mesh mesh) : mesh_(std::move(mesh)) {}

  int rank() const { return mesh_.tensor->rank(); }
  int size() const { return mesh_.tensor->size(); }
  /// This process's share of so many heads, units or words.
  Range share_of(std::int64_t count) const;

  /// Along a dimension, a parameter has sections of these sizes. Each process gets a share of each.
  void split(const at::Tensor& parameter, std::int64_t dimension, const Shape& sections);
  /// Every process has all of this parameter, but its share of the work gives only a term of the
  /// gradient.
  void note_partial_gradient(const at::Tensor& parameter);

  /// x, where the split work begins: its gradient is the sum of the processes'.
  at::Tensor enter(const at::Tensor& x) const;
  /// The sum of the processes' x, where the split work ends.
  at::Tensor sum(const at::Tensor& x) const;
  /// The whole of which x is the share_of(count) along a dimension.
  at::Tensor gather(const at::Tensor& x, std::int64_t dimension, std::int64_t count) const;

  Partition partition_of(const TensorMap& parameters) const;
  /// Completes the partial gradients. Those of the other whole parameters become the first
  /// process's, so that kernels which round differently each time cannot drive the copies apart.
  void unify_gradients(const std::vector<at::Tensor>& parameters) const;

 private:
  Mesh mesh_;
  std::map<const void*, Layout> layouts_;
  std::set<const void*> with_partial_gradient_;
};

}  // namespace tactus::detail
