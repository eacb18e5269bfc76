#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <span>
#include <vector>

#include "tactus/nn/initializer.h"
#include "tactus/nn/weight.h"

namespace tactus::nn {

/// A matmul, and the bias that the next fused operation is to add to it, if there is one.
struct Product {
  at::Tensor values;
  at::Tensor bias;
};

/// A Weight, and perhaps a bias.
class Linear : public torch::nn::Module {
 public:
  /// Several of one input, which are multiplied at once. Their results lie side by side.
  using Stack = std::span<const std::shared_ptr<Linear>>;

  Linear(std::int64_t in, std::int64_t out, bool has_bias = true,
         const Initializer& initializer = {}, WeightLayout layout = WeightLayout::OutByIn);

  at::Tensor forward(const at::Tensor& x) const;
  Product product(const at::Tensor& x) const;
  static at::Tensor forward(Stack stack, const at::Tensor& x);
  static Product product(Stack stack, const at::Tensor& x);

  /// Makes every output equal `value`. It needs a bias.
  void set_constant(double value);

  /// Leaves each process a share of the outputs, or of each of these sections of them. It takes
  /// the whole input.
  void split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections);
  /// Leaves each process a share of the inputs. It gives the whole output.
  void split_inputs(const TensorGroup& group) { weight_.split_inputs(group); }

  Weight& weight() { return weight_; }
  const Weight& weight() const { return weight_; }
  /// Of the whole layer, however it is split.
  std::int64_t in_features() const { return weight_.in_features(); }
  std::int64_t out_features() const { return weight_.out_features(); }

 private:
  static std::vector<at::Tensor> biases_of(Stack stack);

  Weight weight_;
  at::Tensor bias_;
};

}  // namespace tactus::nn
