#include "nn/token_rows.h"

#include <ATen/ATen.h>

#include "tactus/ops/linear.h"
#include "weights/lazy_tensor.h"

namespace tactus::nn {
namespace {

// The fastest matrix products need such a width.
constexpr std::int64_t kColumnMultiple = 16;

std::int64_t slot_count(std::int64_t tokens) {
  return ((tokens / kColumnMultiple) + 1) * kColumnMultiple;
}

}  // namespace

TokenRows::TokenRows(const at::Tensor& table, const std::vector<std::int64_t>& ids) {
  std::vector<at::Tensor> rows;
  rows.reserve(ids.size());
  for (const std::int64_t id : ids) rows.push_back(detail::rows_of(table, id, 1));
  frozen_ = register_buffer("frozen", at::cat(rows).to(at::kFloat));
  ids_ = register_buffer("ids", at::tensor(ids).to(frozen_.device()));
  slots_ = register_buffer("slots", ids_.new_full({table.size(0)}, std::ssize(ids)));
  slots_.index_copy_(0, ids_, at::arange(std::ssize(ids), ids_.options()));
  trained_ = register_parameter("trainable_tokens_delta", frozen_.clone());
}

at::Tensor TokenRows::differences() const {
  const std::int64_t tokens = ids_.size(0);
  return at::constant_pad_nd(trained_ - frozen_, {0, 0, 0, slot_count(tokens) - tokens});
}

at::Tensor TokenRows::lookup(const at::Tensor& ids) const {
  return at::embedding(differences(), slots_.take(ids));
}

ops::LogitChanges TokenRows::logit_changes(const at::Tensor& x) const {
  return {ids_, ops::linear(x, differences()).narrow(1, 0, ids_.size(0))};
}

at::Tensor TokenRows::add_to_logits(const at::Tensor& logits, const at::Tensor& changes,
                                    std::int64_t first) const {
  const at::Tensor is_here = ids_.ge(first) & ids_.lt(first + logits.size(1));
  return logits.index_add(1, (ids_ - first) * is_here, (changes * is_here).to(logits.dtype()));
}

}  // namespace tactus::nn
