#include "train/evaluation/benchmark_results.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/json.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kMostWrongAnswers = 30;

// A question and an answer are both at the end of their text, so it is the middle that goes.
std::string without_middle(std::string_view text) {
  constexpr std::size_t kBytesAtEachEnd = 250;
  if (text.size() <= 2 * kBytesAtEachEnd) return std::string(text);
  std::size_t tail = text.size() - kBytesAtEachEnd;
  while (tail < text.size() && !starts_character(text[tail])) ++tail;
  return std::string(text.substr(0, cut_point(text, kBytesAtEachEnd))) + " … " +
         std::string(text.substr(tail));
}

}  // namespace

BenchmarkResults::BenchmarkResults(std::vector<std::string> score_names, bool keeps_rows)
    : names_(std::move(score_names)), keeps_rows_(keeps_rows), scores_(names_.size()) {}

void BenchmarkResults::add(std::int64_t row, const RowResult& result) {
  for (std::size_t i = 0; i < names_.size(); ++i) scores_[i].push_back(result.scores.at(names_[i]));
  const bool is_right = scores_.front().back() >= 1;
  if (!is_right && wrong_answers_.rows.size() < kMostWrongAnswers) {
    wrong_answers_.rows.push_back({std::to_string(row), without_middle(result.asked),
                                   without_middle(result.answered),
                                   without_middle(result.expected)});
  }
  if (!keeps_rows_) return;
  nlohmann::json line = result.details;
  line.update({{"row", row},
               {"asked", result.asked},
               {"answered", result.answered},
               {"expected", result.expected}});
  for (const auto& [name, score] : result.scores) line[name] = score;
  rows_ += json_line(line) + '\n';
}

Evaluation BenchmarkResults::summary(std::int64_t batch) const {
  Evaluation result{.batch = batch, .count = std::ssize(scores_.front())};
  const auto count = static_cast<double>(result.count);
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const double mean = std::accumulate(scores_[i].begin(), scores_[i].end(), 0.0) / count;
    result.metrics[names_[i]] = mean;
    if (result.count < 2 || !std::isfinite(mean)) continue;
    double squares = 0;
    for (const double score : scores_[i]) squares += (score - mean) * (score - mean);
    result.standard_errors[names_[i]] = std::sqrt(squares / (count - 1) / count);
  }
  return result;
}

}  // namespace tactus::detail
