#include "tasks/grpo/rollout_log.h"

#include <algorithm>
#include <format>
#include <functional>

#include "rewards/question_batches.h"
#include "tasks/grpo/advantages.h"

namespace tactus::tasks {
namespace {

template <class Field>
std::vector<double> numbers_of(std::span<const SampledAnswer> answers, const Field& field) {
  std::vector<double> numbers;
  for (const SampledAnswer& answer : answers) {
    numbers.push_back(static_cast<double>(std::invoke(field, answer)));
  }
  return numbers;
}

double share_of_equal_groups(std::span<const double> rewards, std::int64_t generations) {
  std::vector<double> is_equal;
  for (std::int64_t first = 0; first < std::ssize(rewards); first += generations) {
    is_equal.push_back(RewardSpread(rewards.subspan(first, generations)).deviation == 0 ? 1 : 0);
  }
  return RewardSpread(is_equal).mean;
}

}  // namespace

std::map<std::string, double> rollout_figures(std::span<const SampledAnswer> answers,
                                              std::int64_t generations, const Rewards& rewards) {
  const auto mean_of = [&](const auto& field) {
    return RewardSpread(numbers_of(answers, field)).mean;
  };
  const std::vector<double> totals = numbers_of(answers, &SampledAnswer::reward);
  const std::vector<double> lengths =
      numbers_of(answers, [](const SampledAnswer& answer) { return answer.ids.size(); });
  const double mean_length = RewardSpread(lengths).mean;
  std::map<std::string, double> figures = {
      {"reward", RewardSpread(totals).mean},
      {"reward_std", RewardSpread(totals).deviation},
      {"frac_reward_zero_std", share_of_equal_groups(totals, generations)},
      {"completions/mean_length", mean_length},
      {"completions/min_length", std::ranges::min(lengths)},
      {"completions/max_length", std::ranges::max(lengths)},
      {"completions/clipped_ratio", 1 - mean_of(&SampledAnswer::has_ended)},
      {"entropy", mean_of(&SampledAnswer::entropy) / mean_length}};
  for (std::size_t i = 0; i < rewards.size(); ++i) {
    const RewardSpread spread(
        numbers_of(answers, [i](const SampledAnswer& answer) { return answer.scores.at(i); }));
    figures[std::format("rewards/{}/mean", rewards[i]->name())] = spread.mean;
    figures[std::format("rewards/{}/std", rewards[i]->name())] = spread.deviation;
  }
  return figures;
}

LoggedTable rollout_table(const Batch& prompts, std::span<const SampledAnswer> answers,
                          std::span<const double> advantages, const Rewards& rewards) {
  constexpr std::int64_t kMostRows = 16;
  const auto cell = [](double number) { return std::format("{:.4g}", number); };
  LoggedTable table{.columns = {"prompt", "answer", "ended", "reward", "advantage"}};
  for (const auto& reward : rewards) table.columns.push_back("rewards/" + reward->name());

  const std::int64_t generations = std::ssize(answers) / prompts.samples();
  for (std::int64_t i = 0; i < std::min(kMostRows, std::ssize(answers)); ++i) {
    const SampledAnswer& answer = answers[i];
    table.rows.push_back(
        {detail::readable_text(detail::question_of(prompts, i / generations)->prompt), answer.text,
         answer.has_ended ? "yes" : "no", cell(answer.reward), cell(advantages[i])});
    for (const double score : answer.scores) table.rows.back().push_back(cell(score));
  }
  return table;
}

}  // namespace tactus::tasks
