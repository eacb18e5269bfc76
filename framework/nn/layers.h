#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <optional>
#include <span>

#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/layer_norm.h"

// The modules that hold parameters. Nothing else reads those, so every product passes through here.
namespace tactus::nn {

/// How new weight matrices are drawn: from a normal distribution around 0.
struct Initializer {
  double deviation = 0.02;
  /// In deviations. Without it the distribution is not truncated.
  std::optional<double> cutoff;
  /// On the meta device, weights have shapes and no memory.
  c10::DeviceType device = c10::kCPU;

  at::Tensor matrix(std::int64_t rows, std::int64_t columns) const;
};

/// A matrix product, and the bias that the next fused operation is to add to it, if there is one.
struct Product {
  at::Tensor values;
  at::Tensor bias;
};

/// When a weight that is no longer trained is held in bf16. Products keep the run's precision.
enum class Narrowing : std::uint8_t { IfExact, Always, Never };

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

  WeightLayout layout() const { return layout_; }
  std::int64_t in_features() const {
    return weight_.size(layout_ == WeightLayout::OutByIn ? 1 : 0);
  }
  std::int64_t out_features() const { return weight_.numel() / in_features(); }

 private:
  /// The weight as [out, in].
  at::Tensor matrix() const { return layout_ == WeightLayout::OutByIn ? weight_ : weight_.t(); }
  static at::Tensor multiply(std::span<const Linear* const> stack, const at::Tensor& x,
                             bool adds_bias);

  WeightLayout layout_;
  at::Tensor weight_, bias_;
  at::Tensor lora_a_, lora_b_;
  double lora_scale_ = 0;
};

struct NormOptions {
  double epsilon = 1e-5;
  bool has_bias = true;
};

class LayerNorm : public torch::nn::Module {
 public:
  explicit LayerNorm(std::int64_t width, const NormOptions& options = {},
                     const Initializer& initializer = {});

  at::Tensor forward(const at::Tensor& x, const ops::LayerNormPrelude& prelude = {}) const;
  /// For a result that goes both into the residual stream and into a product.
  ops::Forked fork(const at::Tensor& x, const ops::LayerNormPrelude& prelude) const;
  /// Its results are then in the precision of autocast, and not in fp32.
  void follow_autocast() { follows_autocast_ = true; }

 private:
  at::Tensor weight_, bias_;
  double epsilon_;
  bool follows_autocast_ = false;
};

class Embedding : public torch::nn::Module {
 public:
  /// The row `padding` begins at zero, and lookups give it no gradient.
  Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding = {},
            const Initializer& initializer = {});

  at::Tensor forward(const at::Tensor& ids) const;
  at::Tensor row(std::int64_t id) const;
  /// Stops training it.
  void freeze(Narrowing narrowing);

  /// As a tied decoder, it scores each of its rows against each row of x. `bias` may be undefined.
  at::Tensor logits(const at::Tensor& x, const at::Tensor& bias) const;
  /// The loss of those logits, as ops::linear_cross_entropy() has it.
  ops::CrossEntropy cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                  const at::Tensor& targets, double smoothing = 0,
                                  const at::Tensor& row_weights = {}) const;

  std::int64_t rows() const { return weight_.size(0); }
  std::int64_t width() const { return weight_.size(1); }
  c10::Device device() const { return weight_.device(); }

 private:
  at::Tensor weight_;
  std::int64_t padding_;
};

}  // namespace tactus::nn
