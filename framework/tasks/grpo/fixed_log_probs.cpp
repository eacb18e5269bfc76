#include "tasks/grpo/fixed_log_probs.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "distributed/mesh.h"
#include "tactus/nn/layers.h"
#include "tasks/grpo/answer_batch.h"

namespace tactus::tasks {
namespace {

// They come from the pass that training makes, and not from the sampler's, so that the first
// update's ratio is 1.
std::vector<double> log_probs_in_parts(const Batch& answers, Grpo& policy, std::int64_t at_once) {
  std::vector<at::Tensor> parts;
  for (std::int64_t first = 0; first < answers.samples(); first += at_once) {
    parts.push_back(
        policy.log_probs_of(answers.slice(first, std::min(first + at_once, answers.samples()))));
  }
  if (parts.empty()) return {};
  const at::Tensor all = at::cat(parts).cpu();
  return {all.const_data_ptr<float>(), all.const_data_ptr<float>() + all.numel()};
}

}  // namespace

void add_fixed_log_probs(Batch& answers, Grpo& policy, std::int64_t answers_at_once,
                         Control& control) {
  const GrpoOptions& options = policy.options();
  if (options.updates_per_rollout == 1 && options.beta == 0) return;
  detail::ProcessGroup& group = *control.mesh().data;
  const std::vector<std::int64_t> wanted = answers_to_pass(answers, options.beta > 0);
  const AnswerShare share(std::ssize(wanted), group.rank(), group.size());
  const Batch own =
      select_samples(answers, {wanted.begin() + share.begin, wanted.begin() + share.end});

  Batch numbered = answers;
  numbered.per_token["places"] = at::arange(answers.tokens());
  numbered = select_samples(numbered, wanted);
  const at::Tensor places = numbered.at("places").index_select(0, labelled_tokens(numbered));

  const auto of_all_tokens = [&] {
    std::vector<double> numbers;
    control.infer([&](Model&) { numbers = log_probs_in_parts(own, policy, answers_at_once); },
                  UsedWeights::Trained);
    std::vector<float> all;
    for (const std::vector<double>& each : group.gather_numbers(numbers)) {
      for (const double number : each) all.push_back(static_cast<float>(number));
    }
    return at::full({answers.tokens()}, std::numeric_limits<float>::quiet_NaN(), at::kFloat)
        .index_copy_(0, places, at::tensor(all));
  };
  if (options.updates_per_rollout > 1) answers.per_token[kOldLogProbs] = of_all_tokens();
  if (options.beta > 0) {
    const nn::AdaptersOff reference(policy);
    answers.per_token[kReferenceLogProbs] = of_all_tokens();
  }
}

}  // namespace tactus::tasks
