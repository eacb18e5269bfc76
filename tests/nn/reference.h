#pragma once

#include <torch/csrc/autograd/autograd.h>

#include "support/tensors.h"
#include "tactus/data/batch.h"

namespace tactus::test {

/// Checks two results, and their gradients with respect to those of `leaves` that take one.
inline void check_same_function(const at::Tensor& actual, const at::Tensor& expected,
                                std::vector<at::Tensor> leaves) {
  check_close(actual, expected, 1e-5);
  std::erase_if(leaves, [](const at::Tensor& leaf) { return !leaf.requires_grad(); });
  const at::Tensor upstream = at::randn_like(expected);
  const auto found = torch::autograd::grad({actual}, leaves, {upstream});
  const auto wanted = torch::autograd::grad({expected}, leaves, {upstream});
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    CAPTURE(leaf);
    check_close(found[leaf], wanted[leaf], 1e-4, 1e-6);
  }
}

inline std::vector<at::Tensor> parameters_and(const torch::nn::Module& module,
                                              const std::vector<at::Tensor>& inputs) {
  std::vector<at::Tensor> all = module.parameters();
  all.insert(all.end(), inputs.begin(), inputs.end());
  return all;
}

inline at::Tensor parameter_of(const torch::nn::Module& module, const std::string& name) {
  return module.named_parameters()[name];
}

/// New biases, norms and adapters are zeros and ones, which would hide a mistake.
inline void randomize(const torch::nn::Module& module) {
  for (const at::Tensor& parameter : module.parameters()) {
    if (parameter.requires_grad()) parameter.detach().normal_(0, 0.5);
  }
}

inline at::Tensor random_input(std::int64_t rows, std::int64_t columns) {
  return at::randn({rows, columns}).requires_grad_();
}

inline Batch batch_of_sequences(const std::vector<std::vector<std::int64_t>>& sequences) {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> offsets = {0};
  for (const auto& sequence : sequences) {
    ids.insert(ids.end(), sequence.begin(), sequence.end());
    offsets.push_back(std::ssize(ids));
  }
  return {.per_token = {{"input_ids", at::tensor(ids)}}, .offsets = offsets};
}

}  // namespace tactus::test
