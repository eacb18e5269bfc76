#include "datasets/held_out.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include "core/checksum.h"
#include "data/class_counts.h"
#include "data/permutation.h"
#include "data/selected_samples.h"
#include "scoring/answers/prompt_dataset.h"
#include "tactus/core/errors.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/data/text_dataset.h"

namespace tactus::detail {
namespace {

using Indices = std::vector<std::int64_t>;

// A stretch of a dataset's samples in a fixed shuffled order. It takes no memory.
class ShuffledStretch final : public SelectedSamples {
 public:
  ShuffledStretch(const std::shared_ptr<const Dataset>& data, std::int64_t first,
                  std::int64_t count)
      : SelectedSamples(data, count), order_(data->size(), RandomKey(0)), first_(first) {}

  std::string fingerprint() const override {
    return std::format("{}[{}+{}]", whole().fingerprint(), first_, size());
  }

 private:
  std::int64_t original(std::int64_t index) const override { return order_[first_ + index]; }

  Permutation order_;
  std::int64_t first_;
};

class ListedSamples final : public SelectedSamples {
 public:
  ListedSamples(std::shared_ptr<const Dataset> data, Indices indices)
      : SelectedSamples(std::move(data), std::ssize(indices)), indices_(std::move(indices)) {}

  std::string fingerprint() const override {
    const std::string_view bytes(reinterpret_cast<const char*>(indices_.data()),
                                 std::span(indices_).size_bytes());
    return std::format("{}[{}]", whole().fingerprint(), checksum_of(bytes));
  }

 private:
  std::int64_t original(std::int64_t index) const override { return indices_.at(index); }

  Indices indices_;
};

std::int64_t count_for(double share, std::int64_t total) {
  return std::clamp<std::int64_t>(std::llround(share * static_cast<double>(total)), 1, total - 1);
}

// By the largest remainders. Each class keeps a row for training.
std::map<std::int64_t, std::int64_t> quotas_of(const Indices& classes, std::int64_t wanted) {
  std::map<std::int64_t, std::int64_t> sizes;
  for (const std::int64_t id : classes) ++sizes[id];
  std::map<std::int64_t, std::int64_t> quotas;
  std::multimap<std::int64_t, std::int64_t, std::greater<>> by_remainder;
  std::int64_t left = wanted;
  for (const auto& [id, size] : sizes) {
    left -= quotas[id] = size * wanted / std::ssize(classes);
    if (quotas[id] + 1 < size) by_remainder.emplace(size * wanted % std::ssize(classes), id);
  }
  for (const auto& [remainder, id] : by_remainder) {
    if (left-- > 0) ++quotas[id];
  }
  return quotas;
}

// `starts` has each row's first sample, and then the end. `classes` has each row's.
DatasetSplit split_rows(const std::shared_ptr<const Dataset>& data, double share,
                        const Indices& starts, const Indices& classes) {
  const std::int64_t rows = std::ssize(classes);
  if (rows < 2) return {data};
  std::map<std::int64_t, std::int64_t> quotas = quotas_of(classes, count_for(share, rows));
  const Permutation order(rows, RandomKey(0));
  Indices rest;
  Indices held_out;
  for (std::int64_t place = 0; place < rows; ++place) {
    const std::int64_t row = order[place];
    Indices& side = quotas[classes[row]]-- > 0 ? held_out : rest;
    for (std::int64_t index = starts[row]; index < starts[row + 1]; ++index) side.push_back(index);
  }
  if (held_out.empty()) return {data};
  return {std::make_shared<ListedSamples>(data, std::move(rest)),
          std::make_shared<ListedSamples>(data, std::move(held_out))};
}

// Each source by itself, or a sample that the mix repeats would be on both sides.
DatasetSplit hold_out_of_mix(const MixedDataset& mix, double share, SplitBy unit) {
  std::vector<MixedDataset::Part> rest;
  std::vector<MixedDataset::Part> held_out;
  for (const auto& [data, weight] : mix.parts()) {
    const DatasetSplit split = hold_out(data, share, unit);
    rest.push_back({split.rest, weight});
    if (split.held_out) {
      held_out.push_back({split.held_out, static_cast<double>(split.held_out->size())});
    }
  }
  return {std::make_shared<MixedDataset>(rest),
          held_out.empty() ? nullptr : std::make_shared<MixedDataset>(held_out)};
}

}  // namespace

DatasetSplit hold_out(const std::shared_ptr<const Dataset>& data, double share, SplitBy unit) {
  if (const auto* const mix = dynamic_cast<const MixedDataset*>(data.get())) {
    return hold_out_of_mix(*mix, share, unit);
  }
  if (data->size() < 2) return {data};
  const auto* const text = dynamic_cast<const TextDataset*>(data.get());
  const auto* const prompts = dynamic_cast<const PromptDataset*>(data.get());
  const bool has_pieces =
      text != nullptr ? text->has_split_rows() : prompts != nullptr && prompts->has_split_rows();
  if (unit == SplitBy::Sample || (unit == SplitBy::Row && !has_pieces)) {
    const std::int64_t count = count_for(share, data->size());
    return {.rest = std::make_shared<ShuffledStretch>(data, count, data->size() - count),
            .held_out = std::make_shared<ShuffledStretch>(data, 0, count)};
  }

  const Indices by_sample = unit == SplitBy::Row ? Indices(data->size()) : class_of_each(*data);
  if (by_sample.empty()) throw InputError("data.train.stratify needs one class for each row");
  Indices starts;
  Indices classes;
  for (std::int64_t index = 0; index < data->size(); ++index) {
    if (has_pieces && !(text != nullptr ? text->begins_row(index) : prompts->begins_row(index))) {
      continue;
    }
    starts.push_back(index);
    classes.push_back(by_sample[index]);
  }
  starts.push_back(data->size());
  return split_rows(data, share, starts, classes);
}

}  // namespace tactus::detail
