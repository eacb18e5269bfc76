#include "data/class_counts.h"

#include <ATen/ATen.h>

#include <numeric>

#include "tactus/data/batch.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kSamplesAtOnce = 1024;

Batch samples_from(const Dataset& data, std::int64_t first, std::int64_t end) {
  std::vector<std::int64_t> indices(std::min(kSamplesAtOnce, end - first));
  std::iota(indices.begin(), indices.end(), first);
  return data.load_labels(indices);
}

void append_numbers(const at::Tensor& tensor, std::vector<std::int64_t>& numbers) {
  const at::Tensor dense = tensor.to(at::kLong).contiguous();
  const auto* const first = dense.const_data_ptr<std::int64_t>();
  numbers.insert(numbers.end(), first, first + dense.numel());
}

bool holds_classes(const at::Tensor& labels) {
  return labels.dim() == 1 && !labels.is_floating_point();
}

}  // namespace

std::vector<std::int64_t> count_classes(const Dataset& data, std::int64_t samples) {
  const std::int64_t classes = std::ssize(data.class_names());
  at::Tensor counts = at::zeros({classes}, at::kLong);
  for (std::int64_t first = 0; first < samples; first += kSamplesAtOnce) {
    const Batch batch = samples_from(data, first, samples);
    if (!batch.per_sample.contains("labels") && !batch.per_token.contains("labels")) continue;
    const at::Tensor& labels = batch.at("labels");
    if (holds_classes(labels)) {
      counts += labels.masked_select(labels.ge(0) & labels.lt(classes)).bincount({}, classes);
    } else if (labels.dim() == 2 && labels.size(1) == classes) {
      counts += labels.eq(1).sum(0);
    }
  }
  std::vector<std::int64_t> numbers;
  append_numbers(counts, numbers);
  return numbers;
}

std::vector<std::int64_t> class_of_each(const Dataset& data) {
  std::vector<std::int64_t> classes;
  for (std::int64_t first = 0; first < data.size(); first += kSamplesAtOnce) {
    const Batch batch = samples_from(data, first, data.size());
    if (!batch.per_sample.contains("labels") || !holds_classes(batch.at("labels"))) return {};
    append_numbers(batch.at("labels"), classes);
  }
  return classes;
}

}  // namespace tactus::detail
