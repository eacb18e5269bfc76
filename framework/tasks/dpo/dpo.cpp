#include "tasks/dpo/dpo.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include <utility>

#include "tactus/core/errors.h"
#include "tactus/nn/layers.h"
#include "tasks/common/figure_metrics.h"
#include "tasks/common/preference_samples.h"

namespace tactus::tasks {
namespace {

constexpr double kRounding = 1e-6;

// For each side, on the host.
at::Tensor answer_lengths(const Batch& pairs) {
  const Batch sides = sides_of(pairs.on_host());
  const auto labels = sides.at("labels").accessor<std::int64_t, 1>();
  std::vector<float> lengths(sides.samples());
  for (std::size_t side = 0; side < lengths.size(); ++side) {
    for (std::int64_t at = sides.offsets[side] + 1; at < sides.offsets[side + 1]; ++at) {
      if (labels[at] != kNoLabel) ++lengths[side];
    }
  }
  return at::tensor(lengths);
}

}  // namespace

void DpoOptions::declare(OptionSet& options) {
  config.declare(options);
  options.add_choice("loss", loss, {"sigmoid", "ipo"},
                     "`sigmoid` is DPO's own. `ipo` regresses the lead of the chosen answer, for "
                     "each token, on 1 / (2 × `beta`).");
  options.add("beta", beta, "A higher one keeps the model closer to its reference.").above(0);
  options
      .add("sft_weight", sft_weight,
           "The weight of a further term: the chosen answers' cross-entropy for each token.")
      .at_least(0);
}

Dpo::Dpo(const DpoOptions& options, std::shared_ptr<const Tokenizer> tokenizer)
    : CausalLM(
          {.config = validated(options).config, .generation_config = options.generation_config},
          std::move(tokenizer)),
      loss_(options.loss),
      beta_(options.beta),
      sft_weight_(options.sft_weight) {
  disable_dropout();
}

std::vector<double> Dpo::loss_weights(const Batch& batch) const {
  std::vector<double> weights = {static_cast<double>(batch.samples())};
  if (sft_weight_ > 0) weights.push_back(by_side(answer_lengths(batch))[0].sum().item<double>());
  return weights;
}

std::vector<std::string> Dpo::loss_names() const {
  return sft_weight_ > 0 ? std::vector<std::string>{"preference", "sft"}
                         : std::vector<std::string>();
}

at::Tensor Dpo::score_as_reference(const Batch& pairs) {
  const at::NoGradGuard no_gradients;
  std::optional<nn::AdaptersOff> base;
  if (reference_.source == Reference::Source::Base) base.emplace(*this);
  // Callbacks are shown the activations of the model that trains.
  const auto give_back =
      c10::make_scope_exit([this, own = std::exchange(taps(), {})] { taps() = own; });
  return score_tokens(sides_of(pairs)).sums();
}

at::Tensor Dpo::reference_log_probs(const Batch& pairs) {
  if (reference_.source == Reference::Source::Model) return {};
  if (const std::optional<at::Tensor> known = reference_.find(pairs)) return on_device(*known);
  if (can_score_any_pair()) return score_as_reference(pairs);
  throw InputError(
      "the reference has not scored one of these pairs, and the starting weights are gone");
}

TensorMap Dpo::forward(const Batch& batch) {
  if (!has_pairs(batch)) return CausalLM::forward(batch);
  const Batch sides = sides_of(batch);
  // First, so that its memory is free again when the activations need theirs.
  const at::Tensor reference = reference_log_probs(batch);
  const at::Tensor log_probs = score_tokens(sides).sums();
  return {{"log_probs", log_probs},
          {"reference_log_probs", reference.defined() ? reference : log_probs.detach()}};
}

std::vector<at::Tensor> Dpo::loss(const Batch& batch, TensorMap& outputs) {
  const at::Tensor log_ratios = outputs.at("log_probs") - outputs.at("reference_log_probs");
  const auto [chosen, rejected] = by_side(log_ratios);
  const auto [chosen_log_prob, rejected_log_prob] = by_side(outputs.at("log_probs"));
  // The reference was summed in another batch, so without this rounding would decide each tie.
  const at::Tensor rounding = kRounding * (chosen_log_prob + rejected_log_prob).detach().abs();
  outputs["reward_accuracy"] = chosen.gt(rejected + rounding).to(at::kFloat);
  outputs["reward_margin"] = beta_ * (chosen - rejected).detach();
  outputs["chosen_reward"] = beta_ * chosen.detach();
  outputs["rejected_reward"] = beta_ * rejected.detach();
  outputs["chosen_log_prob"] = chosen_log_prob.detach();
  outputs["rejected_log_prob"] = rejected_log_prob.detach();

  std::vector<at::Tensor> sums;
  if (loss_ == DpoOptions::Loss::Ipo) {
    const auto [good, bad] = by_side(log_ratios / on_device(answer_lengths(batch)));
    sums.push_back((good - bad - (0.5 / beta_)).square().sum());
  } else {
    sums.push_back(at::softplus(beta_ * (rejected - chosen)).sum());
  }
  if (sft_weight_ > 0) sums.push_back(-sft_weight_ * chosen_log_prob.sum());
  return sums;
}

TensorMap Dpo::predictions(const Batch& batch, const TensorMap& outputs) {
  return has_pairs(batch) ? outputs : CausalLM::predictions(batch, outputs);
}

std::vector<std::string> Dpo::figure_names() const {
  return {"reward_accuracy", "reward_margin",   "chosen_reward",
          "rejected_reward", "chosen_log_prob", "rejected_log_prob"};
}

Metrics Dpo::metrics() const { return means_of_outputs(figure_names()); }

std::optional<double> Dpo::training_flops(const Batch& batch) const {
  return scoring_flops(sides_of(batch));
}

bool Dpo::count_activations(const Batch& batch, detail::ActivationCount& count) const {
  return count_scoring_activations(sides_of(batch), count);
}

FileMap Dpo::files() const {
  FileMap all = CausalLM::files();
  all[Reference::kFile] = reference_.serialized();
  return all;
}

void Dpo::set_label_smoothing(double /*share*/) { throw InputError("dpo has no labels to smooth"); }

std::string Dpo::pretrained_checksum() const {
  return config().is_pretrained() && loaded_weights().fresh.empty()
             ? loaded_weights().checksum.get()
             : "";
}

}  // namespace tactus::tasks
