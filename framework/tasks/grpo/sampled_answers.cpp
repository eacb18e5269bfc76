#include "tasks/grpo/sampled_answers.h"

#include <algorithm>
#include <format>
#include <utility>

#include "distributed/mesh.h"
#include "rewards/question_batches.h"
#include "tactus/data/batch_source.h"
#include "tactus/train/model.h"
#include "tactus/train/signals.h"
#include "tasks/grpo/answer_batch.h"

namespace tactus::tasks {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SampledAnswer, ids, text, has_ended, entropy, scores, reward)

namespace {

constexpr const char* kEndedBySignal = "a signal has ended the rollout";

// Processes that split one model write together, and so must give up at the same token.
void give_up_if_asked(detail::ProcessGroup& writers) {
  if (writers.sum_numbers({is_asked_to_end() ? 1.0 : 0.0}).at(0) > 0) {
    throw BatchAbandoned(kEndedBySignal);
  }
}

// Nothing, if a signal has come.
std::optional<std::vector<Completion>> write_answers(std::span<const Prompt> prompts,
                                                     const GenerationOptions& sampling,
                                                     Control& control) {
  std::optional<std::vector<Completion>> completions;
  const auto write = [&](Model& model) {
    try {
      completions = dynamic_cast<const TextGenerator&>(model).generate(
          prompts, sampling,
          [&](std::span<const Completion>) { give_up_if_asked(*control.mesh().tensor); });
    } catch (const BatchAbandoned&) {
      completions.reset();
    }
  };
  control.infer(write, UsedWeights::Trained);
  return completions;
}

// `first` is the place of the first completion among all answers.
std::vector<SampledAnswer> scored_answers(std::vector<Completion> completions, std::int64_t first,
                                          const Batch& prompts, std::int64_t generations,
                                          const Rewards& rewards) {
  if (completions.empty()) return {};
  std::vector<Answer> shown;
  std::shared_ptr<const Question> question;
  for (const Completion& completion : completions) {
    const std::int64_t place = first + std::ssize(shown);
    if (!question || place % generations == 0) {
      question = detail::question_of(prompts, place / generations);
    }
    shown.push_back(detail::answer_from(question, completion));
  }
  const RewardScores scores = score_answers(rewards, shown);

  std::vector<SampledAnswer> answers;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    answers.push_back({.ids = std::move(completions[i].ids),
                       .text = std::move(shown[i].text),
                       .has_ended = shown[i].has_ended,
                       .entropy = completions[i].entropy,
                       .reward = scores.total[i]});
    for (const std::vector<double>& each : scores.by_reward) answers[i].scores.push_back(each[i]);
  }
  return answers;
}

// Each process's `own` is a list of answers, or a string that says why it has none.
std::vector<SampledAnswer> gather_answers(const nlohmann::json& own, detail::ProcessGroup& world) {
  std::string bytes;
  nlohmann::json::to_cbor(own, bytes);
  const std::vector<std::string> messages = world.gather(bytes);
  std::vector<SampledAnswer> all;
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    const nlohmann::json share = nlohmann::json::from_cbor(messages[rank]);
    if (share.is_string()) {
      const std::string where = world.size() > 1 ? std::format("on rank {}, ", rank) : "";
      throw BatchAbandoned(where + share.get<std::string>());
    }
    for (const nlohmann::json& answer : share) all.push_back(answer.get<SampledAnswer>());
  }
  return all;
}

}  // namespace

std::vector<SampledAnswer> sample_answers(const Batch& prompts, std::int64_t generations,
                                          const GenerationOptions& sampling, const Rewards& rewards,
                                          Control& control) {
  const detail::Mesh& mesh = control.mesh();
  const AnswerShare share(prompts.samples() * generations, mesh.data->rank(), mesh.data->size());
  std::vector<Prompt> asked;
  for (std::int64_t i = share.begin; i < share.end; ++i) {
    asked.push_back({prompts.ids_of(i / generations), i});
  }
  std::optional<std::vector<Completion>> written =
      write_answers(asked, detail::with_stop_of(prompts, sampling), control);

  nlohmann::json own = nlohmann::json::array();
  if (!written) {
    own = kEndedBySignal;
  } else if (mesh.tensor->is_first()) {
    try {
      own = scored_answers(std::move(*written), share.begin, prompts, generations, rewards);
    } catch (...) {
      own = detail::message_of();
    }
  }
  return gather_answers(own, *mesh.world);
}

}  // namespace tactus::tasks
