#include "ops/activation_count.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>

namespace tactus::detail {

ActivationCount ActivationCount::part() const {
  ActivationCount part(settings_);
  part.rows_ = rows_;
  part.sequences_ = sequences_;
  part.longest_ = longest_;
  part.whole_ = whole_;
  return part;
}

ActivationCount ActivationCount::expanded() const {
  ActivationCount all = part();
  if (!whole_.empty()) all.set_sequences(whole_);
  return all;
}

void ActivationCount::set_sequences(const std::vector<std::int64_t>& offsets) {
  rows_ = offsets.back();
  sequences_ = std::ssize(offsets) - 1;
  longest_ = 0;
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    longest_ = std::max(longest_, offsets[i] - offsets[i - 1]);
  }
}

double ActivationCount::bytes_of(const at::Tensor& parameter) const {
  const std::int64_t count = parameter.dim() > 1 ? share(parameter.numel()) : parameter.numel();
  return static_cast<double>(count) *
         static_cast<double>(c10::elementSize(settings_.type_of(parameter)));
}

double ActivationCount::gradient_bytes(const Operation& operation) const {
  double bytes = 0;
  for (const at::Tensor& parameter : operation.parameters) {
    if (parameter.requires_grad()) bytes += bytes_of(parameter);
  }
  return bytes;
}

void ActivationCount::add_recomputed(const ActivationCount& part, double kept) {
  Operation whole{.kept = kept};
  for (const Operation& operation : part.operations_) {
    std::ranges::copy(operation.parameters, std::back_inserter(whole.parameters));
  }
  // Its gradients are handed on together.
  whole.scratch = part.peak(/*keeps_gradients=*/true) - gradient_bytes(whole);
  add(std::move(whole));
  rows_ = part.rows_;
}

double ActivationCount::peak(bool keeps_gradients) const {
  struct Uses {
    int left = 0;
    bool has_gradient = false;
  };
  std::map<const void*, Uses> uses;
  double held = 0;
  for (const Operation& operation : operations_) {
    held += operation.kept;
    for (const at::Tensor& each : operation.parameters) ++uses[each.unsafeGetTensorImpl()].left;
  }
  double most = 0;
  for (const Operation& operation : std::views::reverse(operations_)) {
    most = std::max(most, held + operation.scratch + gradient_bytes(operation));
    held -= operation.kept;
    // The gradient of a tied parameter waits for its other uses.
    for (const at::Tensor& each : operation.parameters) {
      if (!each.requires_grad()) continue;
      Uses& own = uses[each.unsafeGetTensorImpl()];
      if (!std::exchange(own.has_gradient, true)) held += bytes_of(each);
      if (--own.left == 0 && !keeps_gradients) held -= bytes_of(each);
    }
  }
  return most;
}

double ActivationCount::largest_operation() const {
  double most = 0;
  for (const Operation& operation : operations_) most = std::max(most, operation.scratch);
  return most;
}

}  // namespace tactus::detail
