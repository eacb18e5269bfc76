#pragma once

#include <vector>

#include "tactus/data/dataset.h"
#include "tactus/tasks/sample_builder.h"

namespace tactus {

/// Samples held in memory. Its batches have "input_ids", and the tensor of `targets`.
class TokenDataset final : public Dataset {
 public:
  explicit TokenDataset(Targets targets = Targets::None) : builder_(sample_builder(targets)) {}

  void add(Sample sample) { samples_.push_back(std::move(sample)); }

  std::int64_t size() const override { return std::ssize(samples_); }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override {
    return std::ssize(samples_.at(index).ids);
  }
  std::string fingerprint() const override;
  bool keeps_last_token() const override { return !builder_->traits().predicts_next_token; }

 private:
  std::shared_ptr<const SampleBuilder> builder_;
  std::vector<Sample> samples_;
};

}  // namespace tactus
