#include "tactus/tasks/rollouts.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "rewards/question_batches.h"
#include "tactus/core/log.h"
#include "tactus/train/trainer.h"
#include "tasks/grpo/advantages.h"
#include "tasks/grpo/answer_batch.h"
#include "tasks/grpo/fixed_log_probs.h"
#include "tasks/grpo/rollout_log.h"

namespace tactus::tasks {
namespace {

constexpr std::int64_t kIdleRolloutsToWarnOf = 10;
constexpr std::string_view kIdleAdvice =
    "look at the table \"rollouts\" in the report, and try more model.generations, a higher "
    "model.temperature or model.max_new_tokens, or a reward that gives partial credit";

void check_reference(const TrainerSetup& setup) {
  if (detail::adapter_of(*setup.model) == nullptr) {
    throw InputError(
        "model.beta: the reference is the model with its adapter off, and this run has none; add "
        "the algorithm \"lora\", or leave beta at 0");
  }
  if (!setup.load.from.empty() && (setup.load.weights_only || !setup.load.clock)) {
    throw InputError(
        "model.beta: the reference is the model with its adapter off, which is not the one that "
        "load.from begins with; merge that with `tactus convert`, and give the result as "
        "model.from");
  }
}

// A step in which nothing has a gradient still moves the optimizer on, as it would if every answer
// had gone through the model. One answer gives it the zeros for that.
void force_one_pass(Batch& answers) {
  const std::vector<std::int64_t> labelled = answers_to_pass(answers, /*are_all_wanted=*/true);
  if (!labelled.empty()) answers.at(kForcesPass)[labelled.front()].fill_(true);
}

}  // namespace

Rollouts::Rollouts(std::shared_ptr<Grpo> policy, Rewards rewards)
    : policy_(std::move(policy)), rewards_(std::move(rewards)) {
  if (!policy_) throw InputError("rollouts need a policy");
  if (rewards_.empty()) {
    throw InputError("grpo needs something to score its answers; add a table [[rewards]]");
  }
  std::set<std::string> names;
  for (const std::shared_ptr<Reward>& reward : rewards_) {
    if (!reward) throw InputError("a reward is null");
    if (names.insert(reward->name()).second) continue;
    throw InputError(std::format("two rewards are named \"{}\"", reward->name()));
  }
  options_ = policy_->options();
  set_name("rollouts");
}

void Rollouts::start(const TrainerSetup& setup, const State& state) {
  if (setup.model != policy_) {
    throw InputError("the rollouts are of another model than the Trainer's");
  }
  if (options_.beta > 0) check_reference(setup);
  if (setup.recovery.spike_factor) {
    throw InputError("recovery.spike_factor: the loss of grpo swings about 0; leave it out");
  }
  detail::check_questions(rewards_, *setup.train_data);
  for (const std::shared_ptr<Reward>& reward : rewards_) reward->place(state.device());
  is_rehearsal_ = setup.recipe.check_only;
  warns_ = !is_rehearsal_ && state.rank() == 0;
  answers_in_pass_ = setup.train.microbatch_size.samples.value_or(options_.generations);
}

std::optional<SourcedBatch> Rollouts::next(const BatchRequest& request, const State& state,
                                           Control& control) {
  if (request.shape.max_length) {
    throw InputError("an algorithm cuts samples short, and a prompt with its answer cannot be cut");
  }
  if (updates_left_ == 0) {
    const SourcedBatch rows = next_rows(request, state);
    roll_out(is_rehearsal_ ? rows.batch.slice(0, 1) : rows.batch, request.key, control);
    prompts_ = rows.batch.samples();
    completes_epoch_ = rows.completes_epoch;
  }
  for (const auto& [key, value] : figures_) control.log(key, value);

  const AnswerShare share(answers_.samples(), request.rank, request.processes);
  Batch own = answers_.slice(share.begin, share.end);
  for (std::int64_t i = 0; i < own.samples(); ++i) own.keys[i] = request.key[share.begin + i];
  const bool is_last = --updates_left_ == 0;
  return SourcedBatch{.batch = std::move(own),
                      .completes_epoch = is_last && completes_epoch_,
                      .counted_samples = is_last ? prompts_ : 0};
}

void Rollouts::roll_out(const Batch& prompts, RandomKey key, Control& control) {
  constexpr std::int64_t kRehearsedTokens = 16;
  GenerationOptions sampling = options_.sampling();
  sampling.seed = key.below(INT64_MAX);
  sampling.with_entropy = true;
  if (is_rehearsal_) sampling.max_new_tokens = std::min(options_.max_new_tokens, kRehearsedTokens);
  const std::vector<SampledAnswer> sampled =
      sample_answers(prompts, options_.generations, sampling, rewards_, control);

  std::vector<double> rewards(sampled.size());
  std::ranges::transform(sampled, rewards.begin(), &SampledAnswer::reward);
  const std::vector<double> advantages =
      advantages_of(rewards, options_.generations, options_.scale_rewards);
  std::vector<AnswerTokens> tokens;
  tokens.reserve(sampled.size());
  for (const SampledAnswer& answer : sampled) {
    tokens.push_back(
        {answer.ids, advantages[tokens.size()], options_.mask_truncated && !answer.has_ended});
  }
  Batch answers = answer_batch(prompts, tokens);
  const bool has_gradient = !answers_to_pass(answers, /*are_all_wanted=*/false).empty();
  if (!has_gradient) force_one_pass(answers);
  add_fixed_log_probs(answers, *policy_, answers_in_pass_, control);

  watch_learning(has_gradient, RewardSpread(rewards).mean);
  if (options_.table_every > 0 && rollouts_ % options_.table_every == 0) {
    control.log_table("rollouts", rollout_table(prompts, sampled, advantages, rewards_));
  }
  answers_ = std::move(answers);
  figures_ = rollout_figures(sampled, options_.generations, rewards_);
  updates_left_ = options_.updates_per_rollout;
  ++rollouts_;
}

void Rollouts::watch_learning(bool has_gradient, double mean_reward) {
  const std::int64_t idle = has_gradient ? 0 : idle_rollouts_ + 1;
  const std::string finding = std::format(
      "in {} rollouts, no answer {}has had another reward than the rest of its group (the mean is "
      "now {:.4g})",
      idle, options_.mask_truncated ? "that ended " : "", mean_reward);
  if (idle > rollouts_ && idle >= options_.patience && !is_rehearsal_) {
    throw BatchAbandoned(
        std::format("{}, so nothing has been learnt; {}. To wait longer, raise "
                    "model.patience",
                    finding, kIdleAdvice));
  }
  if (idle == kIdleRolloutsToWarnOf && warns_) {
    log::warning("{}, so nothing is being learnt; unless that is the best, {}", finding,
                 kIdleAdvice);
  }
  idle_rollouts_ = idle;
}

void Rollouts::close() {
  const bool is_unreported = idle_rollouts_ > 0 && idle_rollouts_ < kIdleRolloutsToWarnOf;
  if (!warns_ || !is_unreported || idle_rollouts_ < rollouts_) return;
  log::warning(
      "no answer has had another reward than the rest of its group, so nothing was learnt; {}",
      kIdleAdvice);
}

Batch Rollouts::largest_batch_of(const Batch& rows) const {
  // The answers to a prompt must differ, or they would share their pass.
  std::vector<std::vector<TokenId>> ids;
  for (std::int64_t i = 0; i < rows.samples() * options_.generations; ++i) {
    const std::int64_t prompt = i / options_.generations;
    const std::int64_t before = rows.offsets[prompt + 1] - rows.offsets[prompt];
    ids.emplace_back(std::min(options_.max_new_tokens, policy_->context_length() - before + 1),
                     static_cast<TokenId>(i % policy_->tokenizer()->size()));
  }
  std::vector<AnswerTokens> tokens;
  tokens.reserve(ids.size());
  for (const std::vector<TokenId>& each : ids) tokens.push_back({each, 1});
  Batch answers = answer_batch(rows, tokens);
  answers.per_token[kReferenceLogProbs] = at::zeros({answers.tokens()});
  return answers;
}

void Rollouts::save_state(SavedState& saved) const {
  saved.values = {
      {"rollouts", rollouts_}, {"idle", idle_rollouts_}, {"updates_left", updates_left_}};
  if (updates_left_ == 0) return;
  saved.values["figures"] = figures_;
  saved.values["offsets"] = answers_.offsets;
  saved.values["prompts"] = prompts_;
  saved.values["completes_epoch"] = completes_epoch_;
  for (const auto& [name, tensor] : answers_.per_token) saved.tensors["tokens/" + name] = tensor;
  for (const auto& [name, tensor] : answers_.per_sample) saved.tensors["answers/" + name] = tensor;
}

void Rollouts::load_state(const SavedState& saved) {
  saved.values.at("rollouts").get_to(rollouts_);
  saved.values.at("idle").get_to(idle_rollouts_);
  saved.values.at("updates_left").get_to(updates_left_);
  if (updates_left_ == 0) return;
  saved.values.at("figures").get_to(figures_);
  saved.values.at("prompts").get_to(prompts_);
  saved.values.at("completes_epoch").get_to(completes_epoch_);
  answers_ = {.offsets = saved.values.at("offsets").get<std::vector<std::int64_t>>()};
  for (const auto& [name, tensor] : saved.tensors) {
    TensorMap& tensors = name.starts_with("tokens/") ? answers_.per_token : answers_.per_sample;
    tensors[name.substr(name.find('/') + 1)] = tensor.clone();
  }
  // A run that has been given a beta since samples these prompts again.
  if (options_.beta > 0 && !answers_.per_token.contains(kReferenceLogProbs)) updates_left_ = 0;
}

}  // namespace tactus::tasks
