#include "tactus/tasks/heads.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>

#include <algorithm>
#include <limits>

#include "nn/matmul_count.h"
#include "nn/tiled_cross_entropy.h"
#include "ops/cross_entropy_tiles.h"
#include "ops/log_prob_tiles.h"
#include "ops/recompute.h"
#include "tasks/common/soft_targets.h"

namespace tactus::tasks {

LanguageHead::LanguageHead(const nn::Scope& model, const nn::Embedding& words,
                           const LanguageHeadOptions& options, bool is_tied)
    : transform_(model, words.width(), options.transform),
      bias_(options.bias.empty() ? at::Tensor() : model.bias(options.bias, words.rows())),
      decoder_(is_tied ? &words.weight()
                       : &model.embedding(options.decoder, words.rows(), words.width())->weight()) {
}

ops::LogProbs LanguageHead::log_probs(const at::Tensor& features, const at::Tensor& targets,
                                      const ops::LogProbOptions& options,
                                      std::optional<std::int64_t> words) const {
  const std::int64_t rows = decoder_->out_features();
  const std::int64_t real = words.value_or(rows);
  if (real >= rows) return decoder_->log_probs(features, bias_, targets, options);
  const at::Tensor mask =
      features.new_zeros({rows}, at::promote_types(features.scalar_type(), at::kFloat));
  mask.narrow(0, real, rows - real).fill_(-std::numeric_limits<double>::infinity());
  return decoder_->log_probs(features, bias_.defined() ? bias_ + mask : mask, targets, options);
}

at::Tensor LanguageHead::divergence(const at::Tensor& features, const LanguageHead& teacher,
                                    const at::Tensor& teacher_features, double temperature) const {
  const auto against = [this, &teacher, temperature](const at::Tensor& taught) {
    return [=, this, teacher = &teacher](const at::Tensor& own) {
      const at::Tensor target = [&] {
        const at::NoGradGuard no_gradients;
        return teacher->logits(taught);
      }();
      return softmax_divergence(logits(own), target, temperature);
    };
  };
  const std::int64_t rows = rows_per_divergence_tile(decoder_->out_features(), !features.is_cpu());
  if (features.size(0) <= rows) return against(teacher_features)(features);

  // The backward pass makes each tile's logits again.
  std::vector<at::Tensor> parameters = decoder_->parameters();
  if (bias_.defined()) parameters.push_back(bias_);
  std::vector<at::Tensor> tiles = features.split(rows);
  const std::vector<at::Tensor> taught = teacher_features.split(rows);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    tiles[i] = ops::recomputed(against(taught[i]), tiles[i], parameters);
  }
  return at::cat(tiles);
}

double LanguageHead::products() const {
  return static_cast<double>(transform_.products() +
                             (decoder_->in_features() * decoder_->out_features()));
}

void LanguageHead::count_features(detail::ActivationCount& count) const {
  if (transform_.products() == 0) return;
  const std::int64_t width = decoder_->in_features();
  count.add({.kept = count.narrow(2 * width) + count.wide(width), .scratch = count.wide(width)});
}

void LanguageHead::count_log_probs(detail::ActivationCount& count) const {
  count_features(count);
  const std::int64_t width = decoder_->in_features();
  const std::int64_t words = count.share(decoder_->out_features());
  const bool is_on_gpu = count.settings().is_on_gpu;
  const bool is_fused = !is_on_gpu && count.settings().splits == 1;
  // LibTorch's operations hold a tile's log-softmax, its gradient and that of the logits, in fp32.
  constexpr double kUnfusedBytes = 12;
  const std::int64_t most_rows = is_fused ? ops::cross_entropy_tile_rows(words, is_on_gpu)
                                          : ops::log_prob_tile_rows(words, is_on_gpu);
  const auto logits = static_cast<double>(std::min(most_rows, count.rows()) * words);
  count.add({.kept = count.wide(width),
             .scratch = (logits * (is_fused ? 4 : kUnfusedBytes)) +
                        nn::bytes_of_cast(*decoder_, count) + count.wide(2 * width),
             .parameters = decoder_->parameters()});
}

void LanguageHead::count_activations(detail::ActivationCount& count) const {
  count_features(count);
  const std::int64_t width = decoder_->in_features();
  const std::int64_t words = decoder_->out_features();
  const bool is_on_gpu = count.settings().is_on_gpu;
  const auto tile_of = [&](std::int64_t most_rows) {
    const std::int64_t tiles = std::max<std::int64_t>(1, at::ceil_div(count.rows(), most_rows));
    return static_cast<double>(at::ceil_div(count.rows(), tiles) * count.share(words));
  };
  const std::vector<at::Tensor> parameters = decoder_->parameters();
  double in_fp32 = 0;
  double as_held = 0;
  for (const at::Tensor& each : parameters) {
    if (!each.requires_grad()) continue;
    in_fp32 += 4 * static_cast<double>(count.share(each.numel()));
    as_held += count.bytes_of(each);
  }
  const double cast = nn::bytes_of_cast(*decoder_, count);

  // A tile has its logits and their gradient, and on the CPU one takes the other's place.
  const std::int64_t most_rows = ops::cross_entropy_tile_rows(words, is_on_gpu);
  double scratch = tile_of(most_rows) * (is_on_gpu ? 2 * count.element_bytes() : 4);
  if (count.settings().splits > 1) {
    // LibTorch's operations score each process's share, in fp32.
    constexpr double kSplitBytes = 16;
    scratch = kSplitBytes * tile_of(nn::rows_per_split_tile(count.share(words), is_on_gpu));
  } else if (is_on_gpu && count.rows() <= most_rows) {
    // The logits are gone before the decoder's gradient is made.
    scratch = std::max(scratch - as_held, scratch / 2);
  } else if (in_fp32 > as_held) {
    // Tiles add up the decoder's gradient in fp32, which is rounded once they are gone.
    scratch = std::max(scratch - as_held, 0.0) + in_fp32;
  }
  if (count.settings().has_teacher) {
    constexpr double kDivergenceBytes = 24;
    const std::int64_t rows = rows_per_divergence_tile(words, is_on_gpu);
    const double of_loss = is_on_gpu ? tile_of(most_rows) * count.element_bytes() : as_held;
    const auto logits = static_cast<double>(std::min(rows, count.rows()) * words);
    scratch = std::max(scratch, of_loss + (kDivergenceBytes * logits) +
                                    (count.rows() > rows ? as_held + cast : cast));
  }
  count.add({.kept = count.narrow(width),
             .scratch = scratch + cast + count.wide(width),
             .parameters = parameters});
}

ClassifierHead::ClassifierHead(const nn::Scope& model, std::int64_t width, std::int64_t outputs,
                               const ClassifierHeadOptions& options)
    : options_(options),
      projection_(model, width, options.projection),
      output_(model.with_deviation(options.deviation.value_or(model.initializer().deviation))
                  .linear(options.output, width, outputs, options.has_bias)) {}

at::Tensor ClassifierHead::forward(const at::Tensor& rows, std::span<const RandomKey> keys) const {
  const auto dropped = [&](const at::Tensor& x, std::uint64_t site) {
    const double rate = output_->is_training() ? options_.dropout : 0;
    return ops::dropout(x, ops::Dropout::at_site(rate, keys, site, x.device()));
  };
  const at::Tensor projected = projection_.forward(options_.drops_input ? dropped(rows, 1) : rows);
  return output_->forward(dropped(projected, 0)).to(at::kFloat);
}

at::Tensor first_positions(const Batch& batch) { return at::tensor(batch.offsets).slice(0, 0, -1); }

at::Tensor last_positions(const Batch& batch, std::optional<std::int64_t> padding) {
  const auto ids = batch.on_host().at("input_ids").accessor<std::int64_t, 1>();
  std::vector<std::int64_t> positions;
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    std::int64_t& last = positions.emplace_back(batch.offsets[i] - 1);
    while (last > batch.offsets[i - 1] && ids[last] == padding) --last;
  }
  return at::tensor(positions);
}

std::vector<RandomKey> head_keys(const Batch& batch) {
  std::vector<RandomKey> keys;
  keys.reserve(batch.samples());
  for (std::int64_t i = 0; i < batch.samples(); ++i) keys.push_back(batch.key(i)[nn::kHeadStream]);
  return keys;
}

}  // namespace tactus::tasks
