#pragma once

#include <ATen/core/Tensor.h>

// The divergence of a student from its teacher, both softened by a temperature. It is multiplied
// by the temperature's square, which keeps the size of its gradient (Hinton et al., 2015).
namespace tactus::tasks {

/// One for each row. Columns that only one has, as from a padded vocabulary, are left out.
at::Tensor softmax_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature);
/// One for each logit.
at::Tensor sigmoid_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature);

}  // namespace tactus::tasks
