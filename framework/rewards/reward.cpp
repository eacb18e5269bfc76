#include "tactus/rewards/reward.h"

#include <cmath>
#include <format>

#include "tactus/core/errors.h"

namespace tactus {
namespace {

std::vector<double> checked_scores(Reward& reward, std::span<const Answer> answers) {
  std::vector<double> scores = reward.score(answers);
  if (scores.size() != answers.size()) {
    throw Error(std::format("it gave {} numbers for {} answers", scores.size(), answers.size()));
  }
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (std::isfinite(scores[i] * reward.weight())) continue;
    throw Error(
        std::format("it gave {} for an answer to {}", scores[i], answers[i].question->place));
  }
  return scores;
}

}  // namespace

RewardScores score_answers(const Rewards& rewards, std::span<const Answer> answers) {
  RewardScores scores{.by_reward = std::vector<std::vector<double>>(rewards.size()),
                      .total = std::vector<double>(answers.size())};
  if (answers.empty()) return scores;
  for (std::size_t r = 0; r < rewards.size(); ++r) {
    Reward& reward = *rewards[r];
    try {
      scores.by_reward[r] = checked_scores(reward, answers);
    } catch (const std::exception&) {
      throw Error(std::format("the reward \"{}\" failed: {}", reward.name(), detail::message_of()));
    }
    for (std::size_t i = 0; i < answers.size(); ++i) {
      scores.total[i] += reward.weight() * scores.by_reward[r][i];
    }
  }
  return scores;
}

void check_question(const Rewards& rewards, const Question& question) {
  for (const std::shared_ptr<Reward>& reward : rewards) {
    try {
      reward->check(question);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: \"{}\" cannot score its answers: {}", question.place,
                                   reward->name(), error.what()));
    }
  }
}

}  // namespace tactus
