#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <optional>
#include <vector>

#include "tactus/nn/weights.h"
#include "tactus/ops/cross_entropy.h"

namespace tactus::nn {

class TokenRows;

/// A vector for each id. A language model also scores words with one, tied or not.
class Embedding : public torch::nn::Module {
 public:
  /// The row `padding` begins at zero, and lookups give it no gradient.
  Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding = {},
            const Initializer& initializer = {});
  /// With a weight that has been made already.
  Embedding(const at::Tensor& weight, std::optional<std::int64_t> padding);

  at::Tensor forward(const at::Tensor& ids) const;
  at::Tensor row(std::int64_t id) const;
  /// Stops training it.
  void freeze(Narrowing narrowing);
  /// Once it is frozen, lets these rows train, as the parameter
  /// "token_adapter.trainable_tokens_delta". All results but row()'s have them.
  void train_rows(const std::vector<std::int64_t>& ids);
  /// Leaves each process a share of the rows. All results but row()'s stay whole.
  void split(const TensorGroup& group);

  /// As a decoder, it scores each of its rows against each row of x. `bias` may be undefined.
  at::Tensor logits(const at::Tensor& x, const at::Tensor& bias) const;
  /// The loss of those logits, as ops::linear_cross_entropy() has it.
  ops::CrossEntropy cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                  const at::Tensor& targets, double smoothing = 0,
                                  const at::Tensor& row_weights = {}) const;

  std::int64_t rows() const { return rows_; }
  std::int64_t width() const { return weight_.size(1); }
  c10::Device device() const { return weight_.device(); }

 private:
  at::Tensor own_lookup(const at::Tensor& ids) const;
  /// Of a bias for all rows, the part that goes with this process's.
  at::Tensor own_bias(const at::Tensor& bias) const;

  at::Tensor weight_;
  std::int64_t rows_;
  std::int64_t padding_;
  /// Null unless it is split.
  TensorGroup group_;
  /// Null unless some rows train by themselves.
  std::shared_ptr<TokenRows> token_rows_;
};

}  // namespace tactus::nn
