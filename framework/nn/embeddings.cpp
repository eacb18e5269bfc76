#include "tactus/nn/embeddings.h"

#include <ATen/ATen.h>

#include <format>

#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::nn {

Embeddings::Embeddings(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
                       const EmbeddingOptions& options)
    : scope_(scope),
      options_(options),
      padding_position_(options.counts_from_padding ? vocabulary.padding : std::nullopt) {
  if (vocabulary.padding >= vocabulary.size ||
      (options.counts_from_padding &&
       vocabulary.padding.value_or(options.positions) + 1 >= options.positions)) {
    throw InputError(
        "the model needs a padding token whose id is below its vocab_size and its "
        "max_position_embeddings");
  }
  words_ = scope.embedding(options.words_path, vocabulary.size, width, vocabulary.padding);
  if (options.positions > 0) {
    positions_ =
        scope.positions(options.positions_path, options.positions, width, padding_position_);
  }
  if (options.token_types > 0) {
    token_types_ = scope.embedding(options.token_types_path, options.token_types, width);
  }
  norm_ = scope.norm(options.norm_path, width, options.norm);
}

at::Tensor Embeddings::forward(const Batch& batch, Pass& pass) const {
  ops::LayerNormPrelude others;
  if (positions_) {
    others.residual =
        positions_->forward(ops::upload(position_rows(batch, pass), positions_->device()));
  }
  const bool ignores_types = options_.allows_untyped_pairs && !has_token_types();
  if (token_types_ && !ignores_types && batch.per_token.contains("token_type_ids")) {
    if (!has_token_types()) throw InputError("a pair of texts needs a type_vocab_size of 2");
    const at::Tensor types = token_types_->forward(batch.at("token_type_ids"));
    others.residual = positions_ ? others.residual + types : types;
  } else if (token_types_) {
    // Every token is of type 0, so that row acts as a bias.
    others.bias = token_types_->weight().row(0);
  }
  const at::Tensor words = words_->forward(batch.at("input_ids"));
  const at::Tensor sum = norm_ ? norm_->forward(words, others) : others.applied_to(words);
  return pass.observe(scope_.name(),
                      ops::dropout(sum, pass.next_dropout(scope_.module(), options_.dropout)));
}

at::Tensor Embeddings::position_rows(const Batch& batch, const Pass& pass) const {
  const std::int64_t first = padding_position_.value_or(-1) + 1;
  if (const std::int64_t longest = pass.sequences().longest();
      first + longest > positions_->rows()) {
    throw InputError(std::format(
        "a sample has {} tokens, and max_position_embeddings is {}{}", longest, positions_->rows(),
        first > 0 ? std::format(", of which {} are not for tokens", first) : ""));
  }
  at::Tensor rows = pass.positions();
  if (!padding_position_) return rows;
  const at::Tensor ids = batch.on_host().at("input_ids").contiguous();
  auto* const row = rows.data_ptr<std::int64_t>();
  for (std::int64_t i = 0, next = first; i < rows.numel(); ++i) {
    if (row[i] == 0) next = first;
    row[i] =
        ids.const_data_ptr<std::int64_t>()[i] == *padding_position_ ? *padding_position_ : next++;
  }
  return rows;
}

void Embeddings::drop_positions() {
  if (std::exchange(positions_, nullptr)) {
    scope_.module().unregister_module(options_.positions_path);
  }
}

}  // namespace tactus::nn
