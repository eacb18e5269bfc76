#include "tactus/tasks/grpo.h"

#include <ATen/ATen.h>

#include <utility>

#include "tactus/core/errors.h"
#include "tasks/grpo/answer_batch.h"

namespace tactus::tasks {
namespace {

constexpr const char* kClippedLow = "clip_ratio/low_mean";
constexpr const char* kClippedHigh = "clip_ratio/high_mean";
constexpr const char* kClipped = "clip_ratio/region_mean";
constexpr const char* kDivergence = "kl";

bool is_rollout(const Batch& batch) { return batch.per_sample.contains(kAdvantages); }

// Without a KL term, an answer whose advantage is 0 adds nothing to the loss but its weight.
Batch answers_with_gradient(const Batch& batch, const GrpoOptions& options) {
  return select_samples(batch.on_host(), answers_to_pass(batch.on_host(), options.beta > 0));
}

}  // namespace

Grpo::Grpo(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
    : CausalLM({.config = options.config, .generation_config = options.generation_config},
               std::move(tokenizer)),
      options_(validated(options)) {
  disable_dropout();
}

at::Tensor Grpo::log_probs_of(const Batch& answers) {
  if (answers.samples() == 0) return on_device(at::zeros({0}));
  const Batch placed{.per_token = {{"input_ids", on_device(answers.at("input_ids"))},
                                   {"labels", on_device(answers.at("labels"))}},
                     .offsets = answers.offsets,
                     .keys = answers.keys,
                     .host_copy = std::make_shared<Batch>(answers)};
  return score_tokens(placed, {.temperature = options_.temperature, .as_sampled = true}).log_probs;
}

TensorMap Grpo::forward(const Batch& batch) {
  if (!is_rollout(batch)) return CausalLM::forward(batch);
  Batch answers = answers_with_gradient(batch, options_);
  TensorMap outputs = {{"log_probs", log_probs_of(answers)}};

  const at::Tensor lengths = at::tensor(answers.offsets).diff();
  answers.per_token[kAdvantages] = answers.at(kAdvantages).repeat_interleave(lengths);
  const at::Tensor scored = labelled_tokens(answers);
  for (const char* const name : {kAdvantages, kOldLogProbs, kReferenceLogProbs}) {
    if (!answers.per_token.contains(name)) continue;
    outputs[name] = on_device(answers.per_token.at(name).index_select(0, scored));
  }
  return outputs;
}

std::vector<at::Tensor> Grpo::loss(const Batch& batch, TensorMap& outputs) {
  if (!is_rollout(batch)) return CausalLM::loss(batch, outputs);
  const at::Tensor& log_probs = outputs.at("log_probs");
  const at::Tensor& advantages = outputs.at(kAdvantages);
  const at::Tensor old =
      outputs.contains(kOldLogProbs) ? outputs.at(kOldLogProbs) : log_probs.detach();
  const at::Tensor ratio = (log_probs - old).exp();
  const double lowest = 1 - options_.epsilon;
  const double highest = 1 + options_.epsilon_high.value_or(options_.epsilon);
  at::Tensor losses = -at::minimum(ratio * advantages, ratio.clamp(lowest, highest) * advantages);

  const at::Tensor low = outputs[kClippedLow] = ratio.lt(lowest) & advantages.lt(0);
  const at::Tensor high = outputs[kClippedHigh] = ratio.gt(highest) & advantages.gt(0);
  outputs[kClipped] = low | high;
  if (options_.beta > 0) {
    // Schulman's estimate. The ratio makes it and its gradient those under the present policy.
    const at::Tensor gap = outputs.at(kReferenceLogProbs) - log_probs;
    const at::Tensor divergence = (gap.exp() - gap - 1) * ratio;
    outputs[kDivergence] = divergence.detach();
    losses = losses + (options_.beta * divergence);
  }
  return {losses.sum()};
}

std::vector<std::string> Grpo::figure_names() const {
  std::vector<std::string> names = {kClippedLow, kClippedHigh, kClipped};
  if (options_.beta > 0) names.emplace_back(kDivergence);
  return names;
}

std::optional<double> Grpo::training_flops(const Batch& batch) const {
  if (!is_rollout(batch)) return CausalLM::training_flops(batch);
  const Batch answers = answers_with_gradient(batch, options_);
  return answers.samples() > 0 ? scoring_flops(answers) : 0;
}

bool Grpo::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  return count_scoring_activations(batch, count);
}

void Grpo::set_label_smoothing(double /*share*/) {
  throw InputError("grpo has no labels to smooth; leave label_smoothing out");
}

at::Tensor Grpo::loss_against(Model& /*teacher*/, const Batch& /*batch*/,
                              const TensorMap& /*outputs*/, double /*temperature*/) {
  throw InputError("grpo learns from rewards and not from a teacher; leave distillation out");
}

}  // namespace tactus::tasks
