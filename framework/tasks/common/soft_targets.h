#pragma once

#include <algorithm>

#include "tactus/train/model.h"

// The divergence of a student from its teacher, both softened by a temperature. It is multiplied
// by the temperature's square, which keeps the size of its gradient (Hinton et al., 2015).
namespace tactus::tasks {

/// One for each row. Columns that only one has, as from a padded vocabulary, are left out.
at::Tensor softmax_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature);
/// One for each logit.
at::Tensor sigmoid_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature);

/// How many rows of logits a language head takes at once. The divergence needs about six tensors of
/// that size, and each tile adds to the gradient of the whole decoder.
inline std::int64_t rows_per_divergence_tile(std::int64_t words, bool is_on_gpu) {
  return std::max<std::int64_t>(1, (std::int64_t{1} << (is_on_gpu ? 26 : 23)) / words);
}
/// Of a language model that is a teacher: what its decoder takes, without gradients.
at::Tensor teacher_features(Model& teacher, const Batch& batch);

}  // namespace tactus::tasks
