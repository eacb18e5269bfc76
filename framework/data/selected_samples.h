#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"

namespace tactus::detail {

/// Some of another dataset's samples.
class SelectedSamples : public Dataset {
 public:
  SelectedSamples(std::shared_ptr<const Dataset> whole, std::int64_t count)
      : whole_(std::move(whole)), count_(count) {}

  std::int64_t size() const final { return count_; }
  std::int64_t tokens_in(std::int64_t index) const final {
    return whole_->tokens_in(original(index));
  }
  std::vector<std::string> class_names() const final { return whole_->class_names(); }
  bool keeps_last_token() const final { return whole_->keeps_last_token(); }
  std::vector<SourceSummary> source_summaries() const final { return whole_->source_summaries(); }
  std::string name() const final { return whole_->name(); }
  std::string describe_sample(std::int64_t index) const final {
    return whole_->describe_sample(original(index));
  }

  Batch load_labels(std::span<const std::int64_t> indices) const final {
    return whole_->load_labels(originals(indices));
  }
  Batch load(std::span<const std::int64_t> indices) const final {
    return whole_->load(originals(indices));
  }
  Batch load_for(const SampleRequest& request) const final {
    const std::vector<std::int64_t> indices = originals(request.indices);
    SampleRequest of_whole = request;
    of_whole.indices = indices;
    return whole_->load_for(of_whole);
  }

  const Dataset& whole() const { return *whole_; }
  std::vector<std::int64_t> originals(std::span<const std::int64_t> indices) const {
    std::vector<std::int64_t> result;
    result.reserve(indices.size());
    for (const std::int64_t index : indices) result.push_back(original(index));
    return result;
  }

 private:
  /// A sample's index in the whole.
  virtual std::int64_t original(std::int64_t index) const = 0;

  std::shared_ptr<const Dataset> whole_;
  std::int64_t count_;
};

}  // namespace tactus::detail
