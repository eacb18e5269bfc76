#include "cli/output/length_summary.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "core/strings.h"
#include "tactus/data/batch.h"

namespace tactus::detail {
namespace {

std::int64_t learnt_in_sample(const Dataset& data, std::int64_t index,
                              const SampleTraits& samples) {
  // Nothing predicts the first token.
  const std::int64_t skipped = samples.predicts_next_token ? 1 : 0;
  const Batch sample = data.load({&index, 1});
  if (!sample.per_token.contains("labels")) return sample.tokens() - skipped;
  return sample.at("labels").slice(0, skipped).ne(kNoLabel).sum().item<std::int64_t>();
}

}  // namespace

std::string spread_of_lengths(const Dataset& data) {
  // By length, the samples that have it and then those that have no more.
  std::vector<std::int64_t> samples(1);
  const std::int64_t scanned = lengths_to_scan(data);
  for (std::int64_t i = 0; i < scanned; ++i) {
    const auto length = static_cast<std::size_t>(data.tokens_in(spread_index(data, i, scanned)));
    if (length >= samples.size()) samples.resize(length + 1);
    ++samples[length];
  }
  if (samples.size() == 1) return {};
  std::partial_sum(samples.begin(), samples.end(), samples.begin());
  const auto percentile = [&](std::int64_t percent) {
    const std::int64_t rank = std::max<std::int64_t>(1, ((percent * scanned) + 99) / 100);
    return with_commas(std::ranges::lower_bound(samples, rank) - samples.begin());
  };
  if (percentile(0) == percentile(100)) return percentile(0) + " tokens in every sample";
  return std::format("{} to {} tokens; the median is {}, and 95% have at most {}", percentile(0),
                     percentile(100), percentile(50), percentile(95));
}

std::vector<std::string> cuts_in(const Dataset& data) {
  std::vector<std::string> lines;
  for (const SourceSummary& source : data.source_summaries()) {
    if (source.long_rows > 0) lines.push_back(source.name + ": " + source.describe_long_rows());
  }
  return lines;
}

std::string learnt_tokens(const Dataset& data, const SampleTraits& samples) {
  constexpr std::int64_t kMostLoaded = 2000;
  if (!samples.predicts_next_token && samples.labels != LabelKind::WordClasses) return {};
  const std::int64_t loaded = std::min(data.size(), kMostLoaded);
  std::int64_t seen = 0;
  std::int64_t learnt = 0;
  for (std::int64_t i = 0; i < loaded; ++i) {
    const std::int64_t index = spread_index(data, i, loaded);
    seen += data.tokens_in(index);
    learnt += learnt_in_sample(data, index, samples);
  }
  if (seen == 0) return {};
  const double all = std::min(total_tokens(data), 9e18);
  const double share = static_cast<double>(learnt) / static_cast<double>(seen);
  return std::format("{}{} of {} tokens ({:.1f}%)", loaded < data.size() ? "about " : "",
                     with_commas(std::llround(share * all)), with_commas(std::llround(all)),
                     100 * share);
}

std::vector<std::string> repeats_in(const Dataset& data) {
  const std::vector<SourceSummary> sources = data.source_summaries();
  std::vector<std::string> lines;
  if (sources.size() < 2) return lines;
  lines.reserve(sources.size());
  for (const SourceSummary& source : sources) {
    lines.push_back(std::format("{}: {:.1f}% of the samples, read {:.2f} times an epoch",
                                source.name, 100 * source.share, source.repeats));
  }
  return lines;
}

}  // namespace tactus::detail
