#include "recipe/plan.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "core/counted.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

std::string count_text(double count, bool exact) {
  return (exact ? "" : "about ") +
         with_commas(static_cast<std::int64_t>(std::min(std::ceil(count), 9e18)));
}

}  // namespace

Plan::Plan(const Progress& progress, const Dataset& data)
    : progress_(progress),
      samples_(data.size()),
      batches_(progress.batches_per_epoch.value_or(1)),
      tokens_(total_tokens(data)),
      has_counted_all_(lengths_to_scan(data) == samples_) {}

std::optional<double> Plan::batches_in(Time span) const {
  span = progress_.resolve(span);
  const double scaled = static_cast<double>(span.count()) * static_cast<double>(batches_);
  switch (span.unit()) {
    case TimeUnit::Iteration:
      return scaled * static_cast<double>(progress_.epochs_per_iteration.value_or(1));
    case TimeUnit::Epoch:
      return scaled;
    case TimeUnit::Batch:
      return span.count();
    case TimeUnit::Sample:
      return scaled / static_cast<double>(samples_);
    case TimeUnit::Token:
      if (tokens_ == 0 || !progress_.has_tokens_of_data) return std::nullopt;
      return scaled / tokens_;
    default:
      return std::nullopt;
  }
}

std::string Plan::data() const {
  const std::string tokens = tokens_ > 0 ? count_text(tokens_, has_counted_all_) + " tokens, " : "";
  return std::format("{}, {}{} an epoch", counted(samples_, "sample"), tokens,
                     counted(batches_, "batch"));
}

std::string Plan::steps() const {
  const Time length = progress_.max_duration;
  const std::optional<double> total = batches_in(length);
  if (!total) return std::format("as many as fit in {}", length.to_string());
  return std::format("{} ({}, {:.2f} epochs)", count_text(*total, is_exact(length)),
                     length.to_string(), *total / static_cast<double>(batches_));
}

std::string Plan::firings(Time every) const {
  if (every.count() == 0) return "never";
  std::string when = std::format("every {} and at the end", every.to_string());
  const std::optional<double> total = batches_in(progress_.max_duration);
  const std::optional<double> each = batches_in(every);
  if (!total || !each) return when;
  const bool exact = is_exact(progress_.max_duration) && is_exact(every);
  return std::format("{} ({})", count_text(*total / std::max(1.0, *each), exact), when);
}

}  // namespace tactus::detail
