#include "tactus/nn/embedding.h"

#include <ATen/ATen.h>

#include "distributed/tensor_parallel.h"
#include "nn/split_cross_entropy.h"
#include "nn/token_rows.h"
#include "ops/autocast.h"
#include "tactus/ops/linear.h"

namespace tactus::nn {

Embedding::Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding,
                     const Initializer& initializer)
    : Embedding(initializer.matrix(rows, width, padding), padding) {}

Embedding::Embedding(const at::Tensor& weight, std::optional<std::int64_t> padding)
    : weight_(register_parameter("weight", weight)),
      rows_(weight.size(0)),
      padding_(padding.value_or(-1)) {}

at::Tensor Embedding::forward(const at::Tensor& ids) const {
  return token_rows_ ? own_lookup(ids) + token_rows_->lookup(ids) : own_lookup(ids);
}

at::Tensor Embedding::own_lookup(const at::Tensor& ids) const {
  if (!group_) return ops::widened(at::embedding(weight_, ids, padding_));
  const detail::Range own = group_->share_of(rows_);
  const bool has_padding = padding_ >= own.first && padding_ < own.end();
  const at::Tensor is_own = ids.ge(own.first) & ids.lt(own.end());
  const at::Tensor found =
      at::embedding(weight_, (ids - own.first) * is_own, has_padding ? padding_ - own.first : -1);
  return group_->sum(ops::widened(found) * is_own.unsqueeze(-1));
}

at::Tensor Embedding::row(std::int64_t id) const { return ops::widened(weight_[id]); }

void Embedding::freeze(Narrowing narrowing) { freeze_weight(weight_, narrowing); }

void Embedding::train_rows(const std::vector<std::int64_t>& ids) {
  token_rows_ = register_module("token_adapter", std::make_shared<TokenRows>(weight_, ids));
}

void Embedding::split(const TensorGroup& group) {
  group_ = group;
  group->split(weight_, 0, {rows_});
}

at::Tensor Embedding::own_bias(const at::Tensor& bias) const {
  const detail::Range own = group_->share_of(rows_);
  return bias.defined() ? group_->enter(bias).narrow(0, own.first, own.count) : bias;
}

at::Tensor Embedding::logits(const at::Tensor& x, const at::Tensor& bias) const {
  const at::Tensor own =
      group_ ? group_->gather(ops::linear(group_->enter(x), weight_, own_bias(bias)), 1, rows_)
             : ops::linear(x, weight_, bias);
  return token_rows_ ? token_rows_->add_to_logits(own, x) : own;
}

ops::CrossEntropy Embedding::cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                           const at::Tensor& targets, double smoothing,
                                           const at::Tensor& row_weights) const {
  const at::Tensor input = token_rows_ ? token_rows_->extend_input(x) : x;
  const at::Tensor table =
      token_rows_ ? token_rows_->extend_table(weight_, group_ ? group_->share_of(rows_).first : 0)
                  : weight_;
  if (group_) {
    return split_cross_entropy(*group_, input, {table, own_bias(bias), rows_}, targets, smoothing,
                               row_weights);
  }
  return ops::linear_cross_entropy(
      input, table, bias.defined() ? bias : ops::widened(weight_.new_zeros({rows()})), targets,
      smoothing, row_weights);
}

}  // namespace tactus::nn
