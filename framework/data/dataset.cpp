#include "tactus/data/dataset.h"

#include <algorithm>
#include <format>
#include <utility>

#include "data/selected_samples.h"

namespace tactus {

Batch Dataset::load_for(const SampleRequest& request) const { return load(request.indices); }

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

}  // namespace

std::shared_ptr<const Dataset> first_samples(std::shared_ptr<const Dataset> data,
                                             std::int64_t count) {
  return count < data->size() ? std::make_shared<Head>(std::move(data), count) : std::move(data);
}

double typical_length(const Dataset& data) {
  const std::int64_t count = std::min<std::int64_t>(data.size(), 1000);
  std::int64_t tokens = 0;
  for (std::int64_t i = 0; i < count; ++i) tokens += data.tokens_in(i * data.size() / count);
  return static_cast<double>(tokens) / static_cast<double>(count);
}

}  // namespace tactus::detail
