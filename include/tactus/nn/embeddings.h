#pragma once

#include <optional>
#include <string>

#include "tactus/nn/parts.h"
#include "tactus/nn/scope.h"

namespace tactus::nn {

/// What a model needs to know of its tokenizer.
struct Vocabulary {
  std::int64_t size = 0;
  std::optional<std::int64_t> padding;
};

/// The options of Embeddings.
struct EmbeddingOptions {
  /// The rows of the learnt positions, and of the token types. With 0 there are none.
  std::int64_t positions = 0;
  std::int64_t token_types = 0;
  /// Positions are counted from the id of the padding plus one, and skip any padding.
  bool counts_from_padding = false;
  /// With one token type, a pair of texts is otherwise an error.
  bool allows_untyped_pairs = false;
  NormOptions norm;
  double dropout = 0;
  std::string words_path = "word_embeddings";
  std::string positions_path = "position_embeddings";
  std::string token_types_path = "token_type_embeddings";
  /// An empty path leaves the norm out.
  std::string norm_path = "norm";
};

/// The normalized sum of the vectors of each token's word, position and type.
class Embeddings : public Stem {
 public:
  Embeddings(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
             const EmbeddingOptions& options);

  /// [tokens, width], from the batch's "input_ids" and any "token_type_ids". It shows the result
  /// under its scope's name.
  at::Tensor forward(const Batch& batch, Pass& pass) const override;
  std::int64_t width() const override { return words_->width(); }

  const Embedding& words() const override { return *words_; }
  bool has_token_types() const override { return token_types_ && token_types_->rows() > 1; }
  void drop_positions() override;
  bool can_share_prefixes() const override;
  bool count_activations(detail::ActivationCount& count) const override;
  void check_split(std::int64_t /*processes*/) const override {}
  void split(const TensorGroup& group) override { words_->split(group); }

 private:
  at::Tensor position_rows(const Batch& batch, const Pass& pass) const;

  Scope scope_;
  EmbeddingOptions options_;
  /// The row of the positions that stands for padding, if one does.
  std::optional<std::int64_t> padding_position_;
  std::shared_ptr<Embedding> words_, positions_, token_types_;
  std::shared_ptr<Norm> norm_;
};

}  // namespace tactus::nn
