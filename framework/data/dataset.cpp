#include "tactus/data/dataset.h"

#include <format>
#include <utility>
#include <vector>

#include "tactus/data/batch.h"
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

 private:
  std::shared_ptr<const Dataset> whole_;
  std::int64_t count_;
};

}  // namespace

DatasetSplit hold_out(const std::shared_ptr<const Dataset>& data, std::int64_t count) {
  return {.rest = std::make_shared<Subset>(data, count, data->size() - count),
          .held_out = std::make_shared<Subset>(data, 0, count)};
}

std::shared_ptr<const Dataset> first_samples(std::shared_ptr<const Dataset> data,
                                             std::int64_t count) {
  return count < data->size() ? std::make_shared<Head>(std::move(data), count) : std::move(data);
}

}  // namespace tactus::detail
