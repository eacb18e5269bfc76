#include "tactus/data/dataset.h"

#include <format>
#include <utility>
#include <vector>

#include <algorithm>
#include <cmath>

#include "tactus/data/batch.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/data/permutation.h"

namespace tactus::detail {
namespace {

// A stretch of a dataset's samples in a fixed shuffled order.
class Subset final : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::int64_t first, std::int64_t count)
      : whole_(std::move(whole)),
        order_(whole_->size(), RandomKey(0)),
        first_(first),
        count_(count) {}

  std::int64_t size() const override { return count_; }

  Batch load(std::span<const std::int64_t> indices) const override {
    std::vector<std::int64_t> originals;
    originals.reserve(indices.size());
    for (const std::int64_t index : indices) originals.push_back(order_[first_ + index]);
    return whole_->load(originals);
  }

  std::int64_t tokens_in(std::int64_t index) const override {
    return whole_->tokens_in(order_[first_ + index]);
  }

  std::string fingerprint() const override {
    return std::format("{}[{}+{}]", whole_->fingerprint(), first_, count_);
  }

  std::vector<std::string> class_names() const override { return whole_->class_names(); }
  bool keeps_last_token() const override { return whole_->keeps_last_token(); }

 private:
  std::shared_ptr<const Dataset> whole_;
  Permutation order_;
  std::int64_t first_;
  std::int64_t count_;
};

class Head final : public Dataset {
 public:
  Head(std::shared_ptr<const Dataset> whole, std::int64_t count)
      : whole_(std::move(whole)), count_(count) {}

  std::int64_t size() const override { return count_; }
  Batch load(std::span<const std::int64_t> indices) const override { return whole_->load(indices); }
  std::int64_t tokens_in(std::int64_t index) const override { return whole_->tokens_in(index); }
  std::string fingerprint() const override {
    return std::format("{}[:{}]", whole_->fingerprint(), count_);
  }

  std::vector<std::string> class_names() const override { return whole_->class_names(); }
  bool keeps_last_token() const override { return whole_->keeps_last_token(); }

 private:
  std::shared_ptr<const Dataset> whole_;
  std::int64_t count_;
};

// Each source by itself, or a sample that the mix repeats would be on both sides.
DatasetSplit hold_out_of_mix(const MixedDataset& mix, double share) {
  std::vector<MixedDataset::Part> rest;
  std::vector<MixedDataset::Part> held_out;
  for (const auto& [data, weight] : mix.parts()) {
    const DatasetSplit split = hold_out(data, share);
    rest.push_back({split.rest, weight});
    if (split.held_out) {
      held_out.push_back({split.held_out, static_cast<double>(split.held_out->size())});
    }
  }
  return {std::make_shared<MixedDataset>(rest),
          held_out.empty() ? nullptr : std::make_shared<MixedDataset>(held_out)};
}

}  // namespace

DatasetSplit hold_out(const std::shared_ptr<const Dataset>& data, double share) {
  if (const auto* const mix = dynamic_cast<const MixedDataset*>(data.get())) {
    return hold_out_of_mix(*mix, share);
  }
  if (data->size() < 2) return {data};
  const auto count = std::clamp<std::int64_t>(
      std::llround(share * static_cast<double>(data->size())), 1, data->size() - 1);
  return {.rest = std::make_shared<Subset>(data, count, data->size() - count),
          .held_out = std::make_shared<Subset>(data, 0, count)};
}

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
