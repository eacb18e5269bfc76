#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

namespace tactus {

/// What a row of prompts asks of a model.
struct Question {
  /// A string, or a list of messages if it goes through the chat template.
  nlohmann::ordered_json prompt;
  /// The chat's tools and its further variables for the template, or null.
  nlohmann::ordered_json tools, template_arguments;
  /// The right answer as the row has it, or null. A call of tools is an object with "tool_calls".
  nlohmann::ordered_json expected;
  /// The whole row, as its file has it.
  nlohmann::ordered_json row;
  /// Its file and line, for messages.
  std::string place;
};

/// What a model wrote for a question.
struct Answer {
  std::shared_ptr<const Question> question;
  /// Without its stop token.
  std::string text;
  /// False if a limit on its length cut it off.
  bool has_ended = true;
};

/// Says how good answers are: an entry of a recipe's `[[rewards]]`. Each process has its own, which
/// scores that process's answers.
class Reward {
 public:
  virtual ~Reward() = default;

  /// A finite number for each answer, higher for a better one. It should depend on that answer
  /// alone, so that a run does not depend on how many processes share it.
  virtual std::vector<double> score(std::span<const Answer> answers) = 0;
  /// Is shown each question before any is answered, and throws an InputError for one whose answers
  /// it could not score.
  virtual void check(const Question& /*question*/) const {}
  /// Is told the run's device before it scores.
  virtual void place(c10::Device /*device*/) {}

  /// What logs and errors call it.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  /// Its factor in the sum of all rewards.
  double weight() const { return weight_; }
  void set_weight(double weight) { weight_ = weight; }

 private:
  std::string name_ = "reward";
  double weight_ = 1;
};

/// The rewards of a run.
using Rewards = std::vector<std::shared_ptr<Reward>>;

/// What several rewards make of the same answers.
struct RewardScores {
  /// [reward][answer], without the weights.
  std::vector<std::vector<double>> by_reward;
  /// The weighted sum for each answer.
  std::vector<double> total;
};

/// If a reward throws, or gives anything but a finite number for each answer, the Error names it.
RewardScores score_answers(const Rewards& rewards, std::span<const Answer> answers);
/// Asks each reward. The InputError has the question's place.
void check_question(const Rewards& rewards, const Question& question);

}  // namespace tactus
