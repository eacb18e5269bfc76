#pragma once

#include <map>
#include <span>

#include "tasks/grpo/sampled_answers.h"

// What is logged of a rollout. The keys are those of TRL.
namespace tactus::tasks {

/// Over all answers, whether or not they are trained on.
std::map<std::string, double> rollout_figures(std::span<const SampledAnswer> answers,
                                              std::int64_t generations, const Rewards& rewards);

/// The answers to the first few prompts.
LoggedTable rollout_table(const Batch& prompts, std::span<const SampledAnswer> answers,
                          std::span<const double> advantages, const Rewards& rewards);

}  // namespace tactus::tasks
