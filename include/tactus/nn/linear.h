#pragma once

#include <torch/nn/module.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tactus/nn/weights.h"

namespace tactus::nn {

/// A matrix product, and the bias that the next fused operation is to add to it, if there is one.
struct Product {
  at::Tensor values;
  at::Tensor bias;
};

/// The shape of a Linear's weight in checkpoints.
enum class WeightLayout : std::uint8_t { OutByIn, InByOut };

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
  /// Stops training its weight and its bias.
  void freeze(Narrowing narrowing);
  /// Adds scale × B × A to the weight, as LoRA does. A and B are the parameters "lora_A.weight"
  /// [rank, in] and "lora_B.weight" [out, rank]. B begins at zero.
  void add_adapter(std::int64_t rank, double scale);
  bool has_adapter() const { return lora_a_.defined(); }

  /// Leaves each process a share of the outputs, or of each of these sections of them. It takes
  /// the whole input.
  void split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections);
  /// Leaves each process a share of the inputs. It gives the whole output.
  void split_inputs(const TensorGroup& group);
  /// From now on its weight, which it returns, has values only after a call of `fetch`.
  at::Tensor fetch_weight_with(std::function<void()> fetch);

  WeightLayout layout() const { return layout_; }
  /// Of the whole layer, however it is split.
  std::int64_t in_features() const { return in_; }
  std::int64_t out_features() const { return out_; }

 private:
  enum class Split : std::uint8_t { None, Outputs, Inputs };

  std::int64_t output_dimension() const { return layout_ == WeightLayout::OutByIn ? 0 : 1; }
  /// The weight as [out, in].
  at::Tensor matrix() const { return layout_ == WeightLayout::OutByIn ? weight_ : weight_.t(); }
  static at::Tensor multiply(std::span<const Linear* const> stack, const at::Tensor& x,
                             bool adds_bias);
  /// With this process's part of the weights.
  static at::Tensor multiply_own(std::span<const Linear* const> stack, const at::Tensor& x,
                                 bool adds_bias);

  std::int64_t in_, out_;
  WeightLayout layout_;
  at::Tensor weight_, bias_;
  at::Tensor lora_a_, lora_b_;
  double lora_scale_ = 0;
  Split split_ = Split::None;
  TensorGroup group_;
  std::function<void()> fetch_;
};

}  // namespace tactus::nn
