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

class Linear : public torch::nn::Module {
 public:
  /// Several of one input, which are multiplied at once. Their results lie side by side.
  using Stack = std::span<const std::shared_ptr<Linear>>;

  Linear(std::int64_t in, std::int64_t out, bool has_bias = true,
         const Initializer& initializer = {});

  at::Tensor forward(const at::Tensor& x) const;
  Product product(const at::Tensor& x) const;
  static at::Tensor forward(Stack stack, const at::Tensor& x);
  static Product product(Stack stack, const at::Tensor& x);

  /// Makes every output equal `value`. It needs a bias.
  void set_constant(double value);
  std::int64_t in_features() const { return weight_.size(1); }
  std::int64_t out_features() const { return weight_.size(0); }

 private:
  at::Tensor weight_, bias_;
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
  at::Tensor row(std::int64_t id) const { return weight_[id]; }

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
