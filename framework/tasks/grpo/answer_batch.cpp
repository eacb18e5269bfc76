#include "tasks/grpo/answer_batch.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <iterator>

#include "tactus/data/sample.h"

namespace tactus::tasks {

Batch answer_batch(const Batch& prompts, std::span<const AnswerTokens> answers) {
  const std::int64_t each = std::ssize(answers) / prompts.samples();
  Batch batch{.offsets = {0}};
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> labels;
  std::vector<float> advantages;
  for (std::int64_t i = 0; i < std::ssize(answers); ++i) {
    const AnswerTokens& answer = answers[i];
    std::ranges::copy(prompts.ids_of(i / each), std::back_inserter(ids));
    labels.resize(ids.size(), kNoLabel);
    for (const TokenId id : answer.ids) {
      ids.push_back(id);
      labels.push_back(answer.is_masked ? kNoLabel : id);
    }
    batch.offsets.push_back(std::ssize(ids));
    advantages.push_back(static_cast<float>(answer.advantage));
  }
  batch.per_token = {{"input_ids", at::tensor(ids)}, {"labels", at::tensor(labels)}};
  batch.per_sample = {{kAdvantages, at::tensor(advantages)},
                      {kForcesPass, at::zeros({std::ssize(answers)}, at::kBool)}};
  return batch;
}

std::vector<std::int64_t> answers_to_pass(const Batch& answers, bool are_all_wanted) {
  const auto labels = answers.at("labels").accessor<std::int64_t, 1>();
  const auto advantages = answers.at(kAdvantages).accessor<float, 1>();
  const auto forces_pass = answers.at(kForcesPass).accessor<bool, 1>();
  std::vector<std::int64_t> wanted;
  for (std::int64_t i = 0; i < answers.samples(); ++i) {
    if (labels[answers.offsets[i + 1] - 1] == kNoLabel) continue;
    if (are_all_wanted || advantages[i] != 0 || forces_pass[i]) wanted.push_back(i);
  }
  return wanted;
}

Batch select_samples(const Batch& batch, std::span<const std::int64_t> samples) {
  Batch part{.offsets = {0}};
  std::vector<std::int64_t> tokens;
  for (const std::int64_t i : samples) {
    for (std::int64_t at = batch.offsets[i]; at < batch.offsets[i + 1]; ++at) tokens.push_back(at);
    part.offsets.push_back(std::ssize(tokens));
    part.keys.push_back(batch.key(i));
  }
  const auto rows_of = [](TensorMap tensors, at::IntArrayRef rows) {
    const at::Tensor places = at::tensor(rows, at::kLong);
    for (auto& [name, tensor] : tensors) tensor = tensor.index_select(0, places);
    return tensors;
  };
  part.per_token = rows_of(batch.per_token, tokens);
  part.per_sample = rows_of(batch.per_sample, {samples.data(), samples.size()});
  return part;
}

at::Tensor labelled_tokens(const Batch& answers) {
  return answers.at("labels").ne(kNoLabel).nonzero().flatten();
}

}  // namespace tactus::tasks
