#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "distributed/process_group.h"

namespace tactus::detail {

/// The terms of a loss, added up over microbatches or an evaluation, and over processes. The
/// weights are on the host, and the sums stay on the device.
class LossTotal {
 public:
  /// `figures` are outputs of the model that are added up with the terms; see ReportsFigures.
  explicit LossTotal(c10::Device device, std::vector<std::string> figures = {})
      : device_(device), figures_(std::move(figures)) {}

  void add_weights(const std::vector<double>& weights);
  void add_sums(const std::vector<at::Tensor>& sums, const TensorMap& outputs = {});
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
  /// Empty if the first term has no weight.
  TensorMap mean_figures() const;

 private:
  void expect_terms(std::size_t count) const;

  c10::Device device_;
  std::vector<std::string> figures_;
  std::vector<double> weights_;
  /// Of the terms, and then of the figures.
  at::Tensor sums_;
};

}  // namespace tactus::detail
