#include "rewards/answers_benchmark.h"

#include <format>

#include "rewards/question_batches.h"
#include "tactus/core/errors.h"
#include "tactus/data/batch_source.h"
#include "tactus/train/model.h"
#include "tactus/train/shardable.h"
#include "tactus/train/signals.h"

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

// Processes that share a model's weights write in step, so one cannot give up by itself.
TextGenerator::Listener signal_listener(const Model& model) {
  const auto* const shardable = dynamic_cast<const Shardable*>(&model);
  if (shardable != nullptr && shardable->is_sharded()) return nullptr;
  return [](std::span<const Completion> /*written*/) {
    if (is_asked_to_end()) throw BatchAbandoned("a signal has ended the evaluation");
  };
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
  prompts.reserve(rows.samples());
  for (std::int64_t i = 0; i < rows.samples(); ++i) {
    prompts.push_back({rows.ids_of(i), rows.indices.at(i)});
  }
  const std::vector<Completion> written = writer_of(model).generate(
      prompts, with_stop_of(rows, parts_.generation), signal_listener(model));

  std::vector<Answer> answers;
  answers.reserve(written.size());
  for (std::int64_t i = 0; i < rows.samples(); ++i) {
    answers.push_back(answer_from(question_of(rows, i), written[i]));
  }
  for (const auto& reward : parts_.rewards) reward->place(batch.at("input_ids").device());
  const RewardScores scores = score_or_abandon(parts_.rewards, answers);

  std::vector<RowResult> results;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    RowResult result{
        .scores = {{kEndedScore, answers[i].has_ended ? 1 : 0}},
        .asked = readable_text(answers[i].question->prompt),
        .answered = answers[i].text,
        .expected = readable_text(answers[i].question->expected),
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
