#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <vector>

namespace tactus::detail {

/// The terms of a loss, added up over microbatches or over an evaluation.
class LossTotal {
 public:
  void add_weights(const std::vector<double>& weights);
  void add_sums(const std::vector<at::Tensor>& sums);

  /// The part of the mean loss that these sums make up; undefined if no term has any weight.
  at::Tensor share_of(const std::vector<at::Tensor>& sums) const;
  bool has_weight() const;
  /// NaN if no term has any weight.
  double mean() const;

 private:
  void expect_terms(std::size_t count) const;

  std::vector<double> weights_;
  std::vector<double> sums_;
};

}  // namespace tactus::detail
