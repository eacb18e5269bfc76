#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <utility>
#include <vector>

#include "distributed/process_group.h"

namespace tactus::detail {

/// The terms of a loss, added up over microbatches or an evaluation, and over processes. The
/// weights are on the host, and the sums stay on the device.
class LossTotal {
 public:
  explicit LossTotal(c10::Device device) : device_(device) {}

  void add_weights(const std::vector<double>& weights);
  void add_sums(const std::vector<at::Tensor>& sums);
  void combine_weights(ProcessGroup& group) { weights_ = group.sum_numbers(weights_); }
  /// After combine_weights().
  void combine_sums(ProcessGroup& group);
  /// For a caller that sends them with other numbers.
  std::vector<double> take_weights() { return std::exchange(weights_, {}); }
  at::Tensor sums() const;
  void set_sums(at::Tensor sums) { sums_ = std::move(sums); }

  /// The part of the mean loss that these sums make up; undefined if no term has any weight.
  at::Tensor share_of(const std::vector<at::Tensor>& sums) const;
  bool has_weight() const;
  double weight_of(std::size_t term) const { return weights_.at(term); }
  /// NaN if no term has any weight.
  at::Tensor mean() const;
  /// The same for one term.
  at::Tensor mean_of(std::size_t term) const;

 private:
  void expect_terms(std::size_t count) const;

  c10::Device device_;
  std::vector<double> weights_;
  at::Tensor sums_;
};

}  // namespace tactus::detail
