#include "rewards/answers_benchmark.h"

#include <format>

#include "rewards/question_batches.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch_source.h"
#include "tactus/train/model.h"

namespace tactus::detail {
namespace {

constexpr const char* kTotalScore = "reward";
constexpr const char* kEndedScore = "ended";

const TextGenerator& writer_of(const Model& model) {
  if (const auto* const generator = dynamic_cast<const TextGenerator*>(&model)) return *generator;
  throw InputError("the model writes no answers; that takes one that predicts the next token");
}

// What has been trained so far is sound, whatever is wrong with a reward.
RewardScores score_or_abandon(const Rewards& rewards, std::span<const Answer> answers) {
  try {
    return score_answers(rewards, answers);
  } catch (const Error& error) {
    throw BatchAbandoned(error.what());
  }
}

// A text, a message or the last of several, as people would read it.
std::string readable(const nlohmann::ordered_json& value) {
  if (value.is_array() && !value.empty() && value.back().contains("content")) {
    return readable(value.back()["content"]);
  }
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

std::vector<std::string> AnswersBenchmark::score_names() const {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  if (parts_.reports_total) add(kTotalScore);
  for (const std::shared_ptr<Reward>& reward : parts_.rewards) add(reward->name());
  add(kEndedScore);
  return names;
}

void AnswersBenchmark::check_model(const Model& model) const {
  const std::int64_t positions = writer_of(model).context_length();
  for (std::int64_t index = 0; index < size(); ++index) {
    if (tokens_in(index) < positions) continue;
    throw InputError(std::format(
        "{}: the prompt makes {} tokens, and the model takes {}, which leaves no room to answer",
        describe_sample(index), tokens_in(index), positions));
  }
  check_questions(parts_.rewards, *parts_.prompts);
}

// More than are written at once, so that a short answer's place is soon taken.
std::int64_t AnswersBenchmark::rows_at_once() const { return 4 * parts_.generation.batch_size; }

std::vector<RowResult> AnswersBenchmark::score(Model& model, const Batch& batch) const {
  const Batch& rows = batch.on_host();
  std::vector<Prompt> prompts;
  for (std::int64_t i = 0; i < rows.samples(); ++i) {
    prompts.push_back({rows.ids_of(i), rows.indices.at(i)});
  }
  const std::vector<Completion> written =
      writer_of(model).generate(prompts, parts_.generation, nullptr);

  std::vector<Answer> answers;
  for (std::int64_t i = 0; i < rows.samples(); ++i) {
    using enum Completion::Ending;
    const Completion::Ending ending = written[i].ending;
    answers.push_back(
        {question_of(rows, i), written[i].text, ending == StopToken || ending == StopString});
  }
  for (const auto& reward : parts_.rewards) reward->place(batch.at("input_ids").device());
  const RewardScores scores = score_or_abandon(parts_.rewards, answers);

  std::vector<RowResult> results;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    RowResult result{
        .scores = {{kEndedScore, answers[i].has_ended ? 1 : 0}},
        .asked = readable(answers[i].question->prompt),
        .answered = answers[i].text,
        .expected = readable(answers[i].question->expected),
        .details = {{"ending", name_of(written[i].ending)}, {"tokens", written[i].ids.size()}}};
    for (std::size_t r = 0; r < parts_.rewards.size(); ++r) {
      result.scores[parts_.rewards[r]->name()] = scores.by_reward[r][i];
    }
    if (parts_.reports_total) result.scores[kTotalScore] = scores.total[i];
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace tactus::detail
