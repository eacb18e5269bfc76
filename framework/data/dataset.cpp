#include "tactus/data/dataset.h"

#include <c10/util/Type.h>

#include <algorithm>
#include <format>
#include <utility>

#include "data/blame.h"
#include "data/selected_samples.h"

namespace tactus {

Batch Dataset::load_for(const SampleRequest& request) const { return load(request.indices); }

Batch Dataset::load_labels(std::span<const std::int64_t> indices) const { return load(indices); }

std::string Dataset::name() const {
  return detail::unqualified(c10::demangle(typeid(*this).name()));
}

std::string Dataset::describe_sample(std::int64_t index) const {
  return std::format("sample {}", index);
}

}  // namespace tactus

namespace tactus::detail {
namespace {

class Head final : public SelectedSamples {
 public:
  using SelectedSamples::SelectedSamples;

  std::string fingerprint() const override {
    return std::format("{}[:{}]", whole().fingerprint(), size());
  }

 private:
  std::int64_t original(std::int64_t index) const override { return index; }
};

double sum_of_lengths(const Dataset& data, std::int64_t count) {
  std::int64_t tokens = 0;
  for (std::int64_t i = 0; i < count; ++i) tokens += data.tokens_in(spread_index(data, i, count));
  return static_cast<double>(tokens);
}

}  // namespace

std::shared_ptr<const Dataset> first_samples(std::shared_ptr<const Dataset> data,
                                             std::int64_t count) {
  return count < data->size() ? std::make_shared<Head>(std::move(data), count) : std::move(data);
}

std::int64_t spread_index(const Dataset& data, std::int64_t i, std::int64_t count) {
  const std::int64_t size = data.size();
  return count == size ? i : (size / count * i) + (size % count * i / count);
}

std::int64_t lengths_to_scan(const Dataset& data) {
  return data.size() <= 1'000'000'000 ? data.size() : 1'000'000;
}

double total_tokens(const Dataset& data) {
  const std::int64_t count = lengths_to_scan(data);
  if (count == 0) return 0;
  return sum_of_lengths(data, count) *
         (static_cast<double>(data.size()) / static_cast<double>(count));
}

double typical_length(const Dataset& data) {
  const std::int64_t count = std::min<std::int64_t>(data.size(), 1000);
  return sum_of_lengths(data, count) / static_cast<double>(count);
}

}  // namespace tactus::detail
