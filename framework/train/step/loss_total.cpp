#include "train/step/loss_total.h"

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
  if (weights_.empty()) weights_.resize(weights.size());
  expect_terms(weights.size());
  for (std::size_t term = 0; term < weights.size(); ++term) weights_[term] += weights[term];
}

void LossTotal::add_sums(const std::vector<at::Tensor>& sums, const TensorMap& outputs) {
  expect_terms(sums.size());
  std::vector<at::Tensor> numbers;
  for (const at::Tensor& sum : sums) {
    if (sum.numel() != 1) {
      throw Error("each term of the model's loss must be one number: its sum over the batch");
    }
    numbers.push_back(sum.detach().reshape({}).to(device_, at::kDouble));
  }
  for (const std::string& name : figures_) {
    const auto figure = outputs.find(name);
    if (figure == outputs.end()) {
      throw Error(std::format("the model names the figure \"{}\", and its outputs lack it", name));
    }
    numbers.push_back(figure->second.detach().to(device_, at::kDouble).sum());
  }
  if (!numbers.empty()) sums_ = sums_.defined() ? sums_ + at::stack(numbers) : at::stack(numbers);
}

at::Tensor LossTotal::sums() const {
  if (sums_.defined()) return sums_;
  return at::zeros({std::ssize(weights_) + std::ssize(figures_)},
                   at::device(device_).dtype(at::kDouble));
}

void LossTotal::combine_sums(ProcessGroup& group) {
  sums_ = sums();
  group.sum(sums_, ProcessGroup::kEveryone)();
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

at::Tensor LossTotal::mean() const {
  if (has_weight()) return share_of(sums_.narrow(0, 0, std::ssize(weights_)).unbind());
  return at::scalar_tensor(std::numeric_limits<double>::quiet_NaN(), at::kDouble);
}

at::Tensor LossTotal::mean_of(std::size_t term) const {
  if (term < weights_.size()) return sums_[static_cast<std::int64_t>(term)] / weights_[term];
  throw Error(std::format("the model names more terms than the {} of its loss", weights_.size()));
}

TensorMap LossTotal::mean_figures() const {
  TensorMap means;
  if (weights_.empty() || weights_[0] == 0) return means;
  std::int64_t place = std::ssize(weights_);
  for (const std::string& name : figures_) means[name] = sums_[place++] / weights_[0];
  return means;
}

}  // namespace tactus::detail
