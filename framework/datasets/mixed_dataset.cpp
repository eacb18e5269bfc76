#include "tactus/data/mixed_dataset.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "data/permutation.h"
#include "datasets/store_building.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tactus/data/text_dataset.h"
#include "text/labels/labels.h"

namespace tactus {
namespace {

std::vector<MixedDataset::Part> read_parts(const MixedDatasetOptions& options,
                                           const Tokenizer& tokenizer,
                                           const std::shared_ptr<const SampleBuilder>& builder,
                                           LabelNames labels) {
  const std::vector<TextDatasetOptions> sources = options.corpus();
  // One source need not have every class.
  std::vector<detail::FoundLabel> found;
  for (const TextDatasetOptions& source : sources) {
    const auto store = detail::tokenized(source, tokenizer, *builder);
    for (const auto& each : store->notes().at("labels").get<std::vector<detail::FoundLabel>>()) {
      const auto known = std::ranges::find(found, each.name, &detail::FoundLabel::name);
      if (known == found.end()) {
        found.push_back(each);
      } else {
        known->count += each.count;
      }
    }
  }
  labels.given = detail::class_names(found, labels, builder->traits().labels);

  std::vector<MixedDataset::Part> parts;
  parts.reserve(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    parts.push_back({std::make_shared<TextDataset>(sources[i], tokenizer, builder, labels),
                     options.sources[i].weight});
  }
  return parts;
}

// A single text is all of type 0, and in text among chats every token is to be predicted.
at::Tensor implied(const Batch& sample, const std::string& name) {
  if (name == "token_type_ids") return at::zeros_like(sample.at("input_ids"));
  return sample.at(name == "labels" ? "input_ids" : name);
}

TensorMap joined(const std::vector<Batch>& samples, TensorMap Batch::* kind) {
  std::map<std::string, std::vector<at::Tensor>> pieces;
  for (const Batch& sample : samples) {
    for (const auto& [name, tensor] : sample.*kind) pieces.try_emplace(name);
  }
  TensorMap whole;
  for (auto& [name, list] : pieces) {
    for (const Batch& sample : samples) {
      const bool is_implied = kind == &Batch::per_token && !sample.per_token.contains(name);
      list.push_back(is_implied ? implied(sample, name) : sample.at(name));
    }
    whole[name] = at::cat(list);
  }
  return whole;
}

Batch batch_from(const std::vector<Batch>& samples) {
  Batch batch{.per_token = joined(samples, &Batch::per_token),
              .per_sample = joined(samples, &Batch::per_sample)};
  for (const Batch& sample : samples) {
    batch.origins.push_back(sample.origins.empty() ? SampleOrigin() : sample.origins[0]);
    batch.details.insert(batch.details.end(), sample.details.begin(), sample.details.end());
    if (sample.offsets.empty()) continue;
    if (batch.offsets.empty()) batch.offsets = {0};
    batch.offsets.push_back(batch.tokens() + sample.tokens());
  }
  return batch;
}

}  // namespace

void MixedDatasetOptions::Source::declare(OptionSet& options) {
  using enum FileFormat;
  options.add_choice("type", format,
                     {"text", "jsonl", "tar", "table", "fasta", "chat", "parquet", "conll", "squad",
                      "preferences"},
                     "The kind of its files. The keys below are those of that type.");
  options.add("weight", weight, "Its share of the samples, against the other sources' weights.")
      .above(0);
  declare_source(options, {Text, JsonLines, Tar, Table, Fasta, Chat, Preferences});
}

void MixedDatasetOptions::declare(OptionSet& options) {
  options.add_tables("sources", sources, "What to mix.").required();
  cutting.declare_cutting(options);
  options
      .add("window_length", window_length, "The same as `max_length`, for windows of running text.")
      .at_least(3)
      .at_most(1e6)
      .by_default("`max_length` if that is given, or else 128")
      .formerly([this] { has_windows_in_tables = false; });
  options.review({"window_length", "max_length"}, [this](Review& review) {
    if (!window_length || !cutting.max_length || *window_length <= *cutting.max_length) return;
    review.fail("window_length", std::format("expected at most max_length ({}), got {}",
                                             *cutting.max_length, *window_length));
  });
}

void MixedDatasetOptions::fit_to(const DataUse& use) {
  std::int64_t longest = 0;
  std::optional<std::int64_t> of_windows = window_length;
  for (Source& source : sources) {
    Source fitted = source;
    fitted.fit_to(use);
    source.layout = fitted.layout;
    source.is_scored = use.is_scored;
    longest = std::max(longest, fitted.sample_length());
    if (!of_windows && fitted.is_running_text(use.samples)) of_windows = fitted.max_length;
  }
  if (cutting.max_length || sources.empty()) return;
  longest = std::max(longest, of_windows.value_or(0));
  cutting.max_length = std::min(longest, use.longest_sample.value_or(longest));
  if (of_windows != cutting.max_length) window_length = of_windows;
}

std::vector<TextDatasetOptions> MixedDatasetOptions::corpus() const {
  std::vector<TextDatasetOptions> all(sources.begin(), sources.end());
  for (TextDatasetOptions& source : all) {
    if (source.format == FileFormat::Table && !has_windows_in_tables) {
      source.layout = TextLayout::Lines;
    }
    // `too_long` is for all sources, so it says nothing of this one's layout.
    source.layout = source.layout.value_or(TextLayout::Windows);
    const bool has_windows =
        window_length && source.is_running_text({.extent = SampleTraits::Extent::RunningText});
    source.max_length = has_windows ? window_length : cutting.max_length;
    source.too_long = cutting.too_long;
    source.cache = cutting.cache;
    source.prompts = cutting.prompts;
  }
  return all;
}

MixedDataset::MixedDataset(const Options& options, const Tokenizer& tokenizer,
                           const std::shared_ptr<const SampleBuilder>& builder,
                           const LabelNames& labels)
    : MixedDataset(read_parts(validated(options), tokenizer, builder, labels)) {}

MixedDataset::MixedDataset(std::vector<Part> parts) : parts_(std::move(parts)) {
  constexpr double kMostSamples = 1e12;
  if (parts_.empty()) throw InputError("a mix needs a source");
  double samples_per_weight = 0;
  for (const auto& [data, weight] : parts_) {
    if (!data || data->size() == 0 || !(weight > 0)) {
      throw InputError("each source of a mix needs samples, and a weight above 0");
    }
    samples_per_weight = std::max(samples_per_weight, static_cast<double>(data->size()) / weight);
  }
  for (const auto& [data, weight] : parts_) {
    if (samples_per_weight * weight > kMostSamples) {
      throw InputError("with these weights, an epoch of the mix would have over 10^12 samples");
    }
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + std::llround(samples_per_weight * weight));
  }
}

std::pair<const Dataset*, std::int64_t> MixedDataset::find(std::int64_t index) const {
  const std::int64_t part = std::ranges::upper_bound(ends_, index) - ends_.begin();
  const Dataset& data = *parts_.at(part).data;
  const std::int64_t place = index - (part > 0 ? ends_[part - 1] : 0);
  if (place < data.size()) return {&data, place};
  // So that a last, partial round is not all from the start of the source.
  return {&data, detail::Permutation(data.size(), RandomKey(part))[place % data.size()]};
}

std::int64_t MixedDataset::tokens_in(std::int64_t index) const {
  const auto [data, own] = find(index);
  return data->tokens_in(own);
}

Batch MixedDataset::load(std::span<const std::int64_t> indices) const {
  return load_for({.indices = indices});
}

Batch MixedDataset::load_for(const SampleRequest& request) const {
  std::vector<Batch> samples;
  for (std::size_t i = 0; i < request.indices.size(); ++i) {
    const auto [data, own] = find(request.indices[i]);
    SampleRequest one = request;
    one.indices = {&own, 1};
    if (!request.keys.empty()) one.keys = request.keys.subspan(i, 1);
    samples.push_back(data->load_for(one));
  }
  return batch_from(samples);
}

Batch MixedDataset::load_labels(std::span<const std::int64_t> indices) const {
  std::vector<Batch> samples;
  for (const std::int64_t index : indices) {
    const auto [data, own] = find(index);
    samples.push_back(data->load_labels({&own, 1}));
  }
  return batch_from(samples);
}

std::string MixedDataset::describe_sample(std::int64_t index) const {
  const auto [data, own] = find(index);
  return data->describe_sample(own);
}

std::vector<SourceSummary> MixedDataset::source_summaries() const {
  std::vector<SourceSummary> all;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    std::vector<SourceSummary> own = parts_[i].data->source_summaries();
    if (own.empty()) own.push_back({.name = std::format("source {}", i + 1)});
    const auto samples = static_cast<double>(ends_[i] - (i > 0 ? ends_[i - 1] : 0));
    for (SourceSummary& source : own) {
      source.share *= samples / static_cast<double>(size());
      source.repeats *= samples / static_cast<double>(parts_[i].data->size());
      all.push_back(std::move(source));
    }
  }
  return all;
}

std::string MixedDataset::fingerprint() const {
  std::string text;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    text += std::format("{} to {};", parts_[i].data->fingerprint(), ends_[i]);
  }
  return detail::checksum_of(text);
}

}  // namespace tactus
