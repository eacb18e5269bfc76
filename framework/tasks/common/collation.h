#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "tactus/data/batch.h"
#include "tactus/data/sample.h"

namespace tactus::detail {

/// "input_ids", "token_type_ids" if any sample is a pair, and the samples' tags as "labels". Among
/// samples that have tags, one without any has its ids.
Batch batch_of(std::span<const SampleView> samples);

/// The samples of one batch, and what their labels stand for.
struct Collation {
  std::span<const SampleView> samples;
  /// The model's class for each of a store's labels. If it is empty, those are the model's.
  std::span<const std::int64_t> classes;
  std::int64_t class_count = 0;
  std::optional<std::int64_t> vocab_size;
  /// Throws for samples that cannot be as they were written.
  std::function<void()> fail_damaged;

  std::int64_t class_for(std::int64_t label) const;
  /// Each sample's `label`.
  at::Tensor labels(at::ScalarType type) const;
  /// Turns the store's labels into the model's, in place.
  void renumber(const at::Tensor& labels) const;
  /// A sample's `details`, which must be of that type.
  nlohmann::json details(std::size_t sample, nlohmann::json::value_t type) const;
};

/// The numbers of a contiguous tensor of int64.
inline std::span<std::int64_t> numbers_in(const at::Tensor& tensor) {
  return {tensor.data_ptr<std::int64_t>(), static_cast<std::size_t>(tensor.numel())};
}

}  // namespace tactus::detail
