#include "tactus/tasks/heads.h"

#include <ATen/ATen.h>

namespace tactus::tasks {

LanguageHead::LanguageHead(const nn::Scope& model, const nn::Embedding& words,
                           const LanguageHeadOptions& options, bool is_tied)
    : transform_(model, words.width(), options.transform),
      bias_(options.bias.empty() ? at::Tensor() : model.bias(options.bias, words.rows())),
      decoder_(is_tied ? &words.weight()
                       : &model.embedding(options.decoder, words.rows(), words.width())->weight()) {
}

double LanguageHead::products() const {
  return static_cast<double>(transform_.products() +
                             (decoder_->in_features() * decoder_->out_features()));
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
