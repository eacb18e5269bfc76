#include "nn/tiled_cross_entropy.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/autocast.h"

namespace tactus::nn {
namespace {

enum Statistic : std::uint8_t { LogSumExp, OfTarget, Sum, Largest };

// [rows, 4], of this process's logits. `targets` count from its first class.
at::Tensor statistics_of(const at::Tensor& x, const TiledDecoder& decoder,
                         const at::Tensor& targets) {
  const at::Tensor logits = ops::widened(decoder.logits(x));
  const at::Tensor is_own = targets.ge(0) & targets.lt(logits.size(1));
  const at::Tensor of_target = logits.gather(1, (targets * is_own).unsqueeze(1)).squeeze(1);
  return at::stack(
      {logits.logsumexp(1), of_target * is_own, logits.sum(1), logits.detach().amax(1)}, 1);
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

}  // namespace tactus::nn
