#include "nn/tiled_cross_entropy.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>

#include <algorithm>

#include "ops/autocast.h"
#include "ops/log_prob_tiles.h"

namespace tactus::nn {
namespace {

enum Statistic : std::uint8_t { LogSumExp, OfTarget, Sum, Largest };

// [rows]: each target's logit, or 0 if it is another process's. They count from this one's first.
at::Tensor own_target_logits(const at::Tensor& logits, const at::Tensor& targets) {
  const at::Tensor is_own = targets.ge(0) & targets.lt(logits.size(1));
  return logits.gather(1, (targets * is_own).unsqueeze(1)).squeeze(1) * is_own;
}

// [rows, 4], of this process's logits. `targets` count from its first class.
at::Tensor statistics_of(const at::Tensor& x, const TiledDecoder& decoder,
                         const at::Tensor& targets) {
  const at::Tensor logits = ops::widened(decoder.logits(x));
  const at::Tensor of_target = own_target_logits(logits, targets);
  return at::stack({logits.logsumexp(1), of_target, logits.sum(1), logits.detach().amax(1)}, 1);
}
// Where the logits are too many to keep, each tile's are computed again for the backward pass.
at::Tensor tiled_statistics(const at::Tensor& x, const TiledDecoder& decoder,
                            const at::Tensor& targets, std::int64_t own_classes) {
  const std::int64_t rows = rows_per_split_tile(own_classes, !x.is_cpu());
  if (x.size(0) <= rows) return statistics_of(x, decoder, targets);

  std::vector<at::Tensor> parameters = decoder.weights;
  if (decoder.bias.defined()) parameters.push_back(decoder.bias);
  std::vector<at::Tensor> tiles = x.split(rows);
  const std::vector<at::Tensor> target_tiles = targets.split(rows);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const auto of_tile = [decoder, own = target_tiles[i]](const at::Tensor& tile) {
      return statistics_of(tile, decoder, own);
    };
    tiles[i] = ops::recomputed(of_tile, tiles[i], parameters);
  }
  return at::cat(tiles);
}

// From each process's share of the logits.
ops::LogProbs split_log_probs(const at::Tensor& share, const at::Tensor& targets,
                              const ops::LogProbOptions& options,
                              const detail::TensorParallel& group) {
  // Finite, since a bias may rule out all the classes of a process.
  constexpr double kRuledOut = -1e30;
  const at::Tensor logits = ops::tempered(share, options.temperature).clamp_min(kRuledOut);
  std::vector<at::Tensor> own = {logits.logsumexp(1), own_target_logits(logits, targets),
                                 logits.detach().amax(1)};
  if (options.with_entropy) own.push_back(at::special_entr(logits.detach().softmax(1)).sum(1));
  // Each is [processes, rows].
  const std::vector<at::Tensor> all =
      group.gather(at::stack(own).unsqueeze(0), 0, group.size()).unbind(1);
  const at::Tensor of_target = all[1].sum(0);
  ops::LogProbs result{of_target - all[0].logsumexp(0), {}, of_target.eq(all[2].amax(0))};
  if (options.with_entropy) {
    // That of choosing a process, and then that of choosing among its classes.
    const at::Tensor chances = all[0].detach().softmax(0);
    result.entropy = (at::special_entr(chances) + (chances * all[3].detach())).sum(0);
  }
  return result;
}

}  // namespace

ops::CrossEntropy tiled_cross_entropy(const at::Tensor& x, const TiledDecoder& decoder,
                                      const at::Tensor& targets, double smoothing,
                                      const at::Tensor& row_weights) {
  const detail::TensorParallel* const group = decoder.group;
  const detail::Range share =
      group != nullptr ? group->share_of(decoder.classes) : detail::Range{0, decoder.classes};
  const at::Tensor own =
      tiled_statistics(x, decoder, targets - share.first, share.count).unsqueeze(0);
  // Each is [processes, rows].
  const std::vector<at::Tensor> all =
      (group != nullptr ? group->gather(own, 0, group->size()) : own).unbind(2);
  const at::Tensor of_target = all[OfTarget].sum(0);
  const at::Tensor losses = all[LogSumExp].logsumexp(0) - ((1 - smoothing) * of_target) -
                            (smoothing / static_cast<double>(decoder.classes) * all[Sum].sum(0));
  return {(row_weights.defined() ? losses * row_weights : losses).sum(),
          of_target.eq(all[Largest].amax(0))};
}

ops::LogProbs tiled_log_probs(const at::Tensor& x, const TiledDecoder& decoder,
                              const at::Tensor& targets, const ops::LogProbOptions& options) {
  const auto score = [decoder, options](const at::Tensor& tile, const at::Tensor& own_targets) {
    const at::Tensor logits = decoder.logits(tile);
    if (decoder.group == nullptr) return ops::log_probs_of(logits, own_targets, options);
    return split_log_probs(logits, own_targets - decoder.group->share_of(decoder.classes).first,
                           options, *decoder.group);
  };
  std::vector<at::Tensor> parameters = decoder.weights;
  parameters.push_back(decoder.bias);
  // Each tile ends in a collective, so the processes must cut alike whatever their own shares.
  const std::int64_t processes = decoder.group != nullptr ? decoder.group->size() : 1;
  return ops::tiled_log_probs(
      score, x, targets, parameters,
      ops::log_prob_tile_rows(at::ceil_div(decoder.classes, processes), !x.is_cpu()));
}

}  // namespace tactus::nn
