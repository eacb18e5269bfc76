#include "tactus/tasks/token_scores.h"

#include <ATen/ATen.h>

#include <map>
#include <utility>

#include "ops/gpu.h"
#include "tactus/tasks/causal_lm.h"
#include "tasks/causal_lm/scored_positions.h"

namespace tactus::tasks {
namespace {

// What the head has to score. Where samples share their work, a token that follows the same tokens
// in several of them is scored once.
struct DistinctTargets {
  DistinctTargets(const Batch& batch, bool shares) {
    const at::Tensor all = scored_positions(batch);
    const auto position_of = all.accessor<std::int64_t, 1>();
    const auto label_of = labels_on_host(batch).accessor<std::int64_t, 1>();
    const ops::SharedPrefixes prefixes(batch.on_host().at("input_ids"), batch.offsets);
    std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> seen;
    for (std::int64_t i = 0; i < all.numel(); ++i) {
      const std::int64_t position = position_of[i];
      const std::pair edge(shares ? prefixes.rows()[position] : position, label_of[position + 1]);
      const auto [found, is_new] = seen.try_emplace(edge, std::ssize(positions));
      if (is_new) {
        positions.push_back(position);
        targets.push_back(edge.second);
      }
      places.push_back(found->second);
    }
    const at::Tensor before = at::searchsorted(all, at::tensor(batch.offsets));
    const auto* const first = before.const_data_ptr<std::int64_t>();
    offsets.assign(first, first + before.numel());
  }

  std::vector<std::int64_t> positions, targets;
  // For each scored token, its place in those.
  std::vector<std::int64_t> places;
  // As TokenScores has them.
  std::vector<std::int64_t> offsets;
};

}  // namespace

at::Tensor TokenScores::samples() const {
  return ops::upload(at::repeat_interleave(at::tensor(offsets).diff()), log_probs.device());
}

at::Tensor TokenScores::sums() const {
  // Preferences are small differences between such sums, which fp32 would round at each token.
  return log_probs.new_zeros({std::ssize(offsets) - 1}, at::kDouble)
      .index_add(0, samples(), log_probs.to(at::kDouble))
      .to(log_probs.scalar_type());
}

TokenScores CausalLM::score_tokens(const Batch& batch, const ScoringOptions& options) {
  DistinctTargets distinct(batch, backbone().can_share_prefixes());
  const at::Tensor features = head_.features(encode_shared(batch, at::tensor(distinct.positions)));
  ops::LogProbs scores = head_.log_probs(
      features, on_device(at::tensor(distinct.targets)),
      {options.temperature, options.with_entropy},
      options.as_sampled ? std::optional<std::int64_t>(tokenizer()->size()) : std::nullopt);
  if (distinct.places.size() > distinct.positions.size()) {
    const at::Tensor places = on_device(at::tensor(distinct.places));
    for (at::Tensor* const each : {&scores.values, &scores.entropy, &scores.is_likeliest}) {
      if (each->defined()) *each = each->index_select(0, places);
    }
  }
  return {scores.values, scores.entropy, scores.is_likeliest, std::move(distinct.offsets)};
}

std::optional<double> CausalLM::scoring_flops(const Batch& batch) const {
  const DistinctTargets distinct(batch, backbone().can_share_prefixes());
  const std::optional<double> of_backbone = shared_flops(batch, at::tensor(distinct.positions));
  if (!of_backbone) return {};
  const auto rows = static_cast<double>(distinct.positions.size());
  return *of_backbone + (kFlopsPerProduct * rows * head_.products());
}

bool CausalLM::count_scoring_activations(const Batch& batch, detail::ActivationCount& count) const {
  const DistinctTargets distinct(batch, backbone().can_share_prefixes());
  if (!count_shared_activations(batch, at::tensor(distinct.positions), count)) return false;
  head_.count_log_probs(count);
  return true;
}

}  // namespace tactus::tasks
