#include "nn/split_cross_entropy.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "distributed/tensor_parallel.h"
#include "ops/autocast.h"
#include "ops/recompute.h"
#include "tactus/ops/linear.h"

namespace tactus::nn {
namespace {

enum Statistic : std::uint8_t { LogSumExp, OfTarget, Sum, Largest };

// [rows, 4], of this process's logits. `targets` count from its first class.
at::Tensor statistics_of(const at::Tensor& x, const DecoderShare& decoder,
                         const at::Tensor& targets) {
  const at::Tensor logits = ops::widened(ops::linear(x, decoder.weight, decoder.bias));
  const at::Tensor is_own = targets.ge(0) & targets.lt(logits.size(1));
  const at::Tensor of_target = logits.gather(1, (targets * is_own).unsqueeze(1)).squeeze(1);
  return at::stack(
      {logits.logsumexp(1), of_target * is_own, logits.sum(1), logits.detach().amax(1)}, 1);
}

// Where the logits are too many to keep, each tile's are computed again for the backward pass.
at::Tensor tiled_statistics(const at::Tensor& x, const DecoderShare& decoder,
                            const at::Tensor& targets) {
  const std::int64_t most_logits = std::int64_t{1} << (x.is_cpu() ? 23 : 28);
  const std::int64_t rows = std::max<std::int64_t>(1, most_logits / decoder.weight.size(0));
  if (x.size(0) <= rows) return statistics_of(x, decoder, targets);

  std::vector<at::Tensor> parameters = {decoder.weight};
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

ops::CrossEntropy split_cross_entropy(const detail::TensorParallel& group, const at::Tensor& x,
                                      const DecoderShare& decoder, const at::Tensor& targets,
                                      double smoothing, const at::Tensor& row_weights) {
  const at::Tensor own =
      tiled_statistics(group.enter(x), decoder, targets - group.share_of(decoder.classes).first);
  // Each is [processes, rows].
  const std::vector<at::Tensor> all = group.gather(own.unsqueeze(0), 0, group.size()).unbind(2);
  const at::Tensor of_target = all[OfTarget].sum(0);
  const at::Tensor losses = all[LogSumExp].logsumexp(0) - ((1 - smoothing) * of_target) -
                            (smoothing / static_cast<double>(decoder.classes) * all[Sum].sum(0));
  return {(row_weights.defined() ? losses * row_weights : losses).sum(),
          of_target.eq(all[Largest].amax(0))};
}

}  // namespace tactus::nn
