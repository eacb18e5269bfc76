#pragma once

#include <vector>

#include "tactus/data/dataset.h"
#include "tactus/data/sample.h"

namespace tactus {

/// Samples held in memory. Its batches have "input_ids", and the tensor of `targets`.
class TokenDataset final : public Dataset {
 public:
  explicit TokenDataset(Targets targets = Targets::None) : targets_(targets) {}

  void add(Sample sample) { samples_.push_back(std::move(sample)); }

  std::int64_t size() const override { return std::ssize(samples_); }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override {
    return std::ssize(samples_.at(index).ids);
  }
  std::string fingerprint() const override;
  bool keeps_last_token() const override { return targets_ != Targets::NextToken; }

 private:
  Targets targets_;
  std::vector<Sample> samples_;
};

namespace detail {

Batch batch_of(std::span<const SampleView> samples, Targets targets);

}  // namespace detail
}  // namespace tactus
