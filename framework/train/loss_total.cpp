#include "tactus/train/loss_total.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <limits>

#include "tactus/core/errors.h"

namespace tactus::detail {

void LossTotal::expect_terms(std::size_t count) const {
  if (count == weights_.size()) return;
  throw Error(std::format("the model's loss has {} terms, but loss_weights() gave {}", count,
                          weights_.size()));
}

void LossTotal::add_weights(const std::vector<double>& weights) {
  if (weights_.empty()) weights_ = sums_ = std::vector<double>(weights.size());
  expect_terms(weights.size());
  for (std::size_t term = 0; term < weights.size(); ++term) weights_[term] += weights[term];
}

void LossTotal::add_sums(const std::vector<at::Tensor>& sums) {
  expect_terms(sums.size());
  for (std::size_t term = 0; term < sums.size(); ++term) {
    if (sums[term].numel() != 1) {
      throw Error("each term of the model's loss must be one number: its sum over the batch");
    }
    sums_[term] += sums[term].item<double>();
  }
}

at::Tensor LossTotal::share_of(const std::vector<at::Tensor>& sums) const {
  expect_terms(sums.size());
  at::Tensor share;
  for (std::size_t term = 0; term < sums.size(); ++term) {
    if (weights_[term] == 0) continue;
    const at::Tensor part = sums[term] / weights_[term];
    share = share.defined() ? share + part : part;
  }
  return share;
}

bool LossTotal::has_weight() const {
  return std::ranges::any_of(weights_, [](double weight) { return weight != 0; });
}

double LossTotal::mean() const {
  double total = has_weight() ? 0 : std::numeric_limits<double>::quiet_NaN();
  for (std::size_t term = 0; term < sums_.size(); ++term) {
    if (weights_[term] != 0) total += sums_[term] / weights_[term];
  }
  return total;
}

}  // namespace tactus::detail
