#pragma once

#include <cstdint>
#include <span>

#include "ops/cpu/gemm.h"
#include "ops/parameters.h"

// The threaded, vectorised kernels, on raw memory. The operations one folder up check the
// shapes, own the tensors and tie these into autograd.
namespace tactus::ops::cpu {

/// Sets every row of `out` to `row`.
void fill_rows(const float* row, const MixedMatrix& out);
void column_sums(const MixedMatrix& in, float* sums);
double sum_of_squares(Elements values, std::int64_t count);

/// Its own backward pass, too.
void dropout(const MixedMatrix& in, const DropoutMask& mask, const MixedMatrix& out);

void activate(Nonlinearity kind, const MixedMatrix& in, const float* bias, const MixedMatrix& out);
void activate_backward(Nonlinearity kind, const MixedMatrix& in, const float* bias,
                       const MixedMatrix& grad_out, const MixedMatrix& grad_in, float* grad_bias);

/// What LayerNorm's forward pass leaves for the backward pass.
struct LayerNormState {
  Matrix normalized;
  float* inverse_deviation;  ///< [rows]
  const float* weight;
  DropoutMask mask;
};
struct LayerNormInput {
  Elements x;
  const float* bias;  ///< may be null
  Elements residual;  ///< may be null
  const float* shift;
  float epsilon;
  float* sum;  ///< gets what is normalized; may be null
};
/// The result for each of its two uses, or the gradient from each.
struct LayerNormOutputs {
  Elements stream;
  Elements for_products;  ///< may be null
};
struct LayerNormGradients {
  LayerNormOutputs out;
  const float* sum;  ///< from its other uses; may be null
  Elements x;
  Elements residual;  ///< null when it is the same as x's
  float* vectors;     ///< [3, columns]: of the bias, the weight and the shift
};
void layer_norm(const LayerNormInput& in, const LayerNormState& state, const LayerNormOutputs& out);
void layer_norm_backward(const LayerNormState& state, const LayerNormGradients& grad);

/// What RMSNorm's forward pass leaves for the backward pass.
struct RmsNormState {
  MixedMatrix sum;      ///< x + residual; without a residual it must be x itself
  float* inverse_root;  ///< [rows]
  const float* weight;
};

struct RmsNormInput {
  Elements x;
  const float* residual;  ///< may be null
  float epsilon;
};

struct RmsNormGradients {
  Elements out;
  const float* sum;  ///< from its other uses; may be null
  Elements x;
  float* residual;  ///< null when it is the same as x's
  float* weight;
};

void rms_norm(const RmsNormInput& in, const RmsNormState& state, Elements out);
void rms_norm_backward(const RmsNormState& state, const RmsNormGradients& grad);

struct AttentionProblem {
  MixedMatrix qkv;  ///< [tokens, (heads + 2 × key_heads) × width]
  std::span<const std::int64_t> offsets;
  std::int64_t heads, key_heads;
  DropoutMask mask;
  float* log_sum_exp;              ///< [heads, tokens]: written forward, read backward
  std::span<const double> slopes;  ///< empty without ALiBi
  std::int64_t window;             ///< how far a token sees
  bool is_causal;                  ///< it sees nothing ahead
  /// Empty, or for each token the one before it, or -1. The offsets are then those of trees, and a
  /// token sees only its ancestors.
  std::span<const std::int64_t> parents;

  std::int64_t ahead() const { return is_causal ? 0 : window; }
};
void attention(const AttentionProblem& problem, const MixedMatrix& out);
void attention_backward(const AttentionProblem& problem, const MixedMatrix& grad_out,
                        const MixedMatrix& grad_qkv);

struct CachedAttentionProblem {
  Matrix queries;                              ///< [tokens, heads × width], as is the result
  MixedMatrix stored;                          ///< [2 × key_heads × room, width]
  std::span<const std::int64_t* const> slots;  ///< for each token, those of its sequence
  const std::int64_t* places;                  ///< for each token
  std::int64_t key_heads, room;
  std::int64_t window;
  std::span<const double> slopes;  ///< for each head, or none
};

void cached_attention(const CachedAttentionProblem& problem, const Matrix& out);

/// Rotary positions on the first `columns`. With a `direction` of -1 it turns back, which is its
/// backward pass.
void rotate(const MixedMatrix& qkv, const Matrix& table, std::int64_t columns, float direction,
            const MixedMatrix& out);

/// Rows whose logits, x × weightᵀ + bias, are to be scored against their targets.
struct CrossEntropyRows {
  MixedMatrix x;
  MixedMatrix weight;  ///< in bf16 if x is
  const float* bias;
  /// Each column of `changes` is added to the logits of one of these classes.
  std::span<const std::int64_t> changed_classes;
  Matrix changes;
  const std::int64_t* targets;
  const float* row_weights;  ///< for the gradients only; may be null
  float smoothing;
  float scale;     ///< multiplies the logits
  float* scratch;  ///< room for the logits; may be null if there are no gradients
  float* losses;
  float* entropies;  ///< may be null
  bool* correct;
};
struct CrossEntropyGradients {
  float* x;
  float* weight;  ///< may be null
  float* bias;
  Output output;  ///< for the weight and the bias
  Matrix changes;
};
/// `grad` may be null.
void linear_cross_entropy(const CrossEntropyRows& rows, const CrossEntropyGradients* grad);

struct AdamWArrays {
  float* weight;
  const float* gradient;
  float* mean;
  float* variance;
  std::int64_t size;
};
void adamw(const AdamWArrays& arrays, const UpdateFactors<float>& factors);

/// The moments are null where the rule has none.
struct RoundedArrays {
  Elements weight, gradient, mean, variance;
  Box box;
  std::uint64_t key;
  bool leaves_gradient_scaled;
};
void rounded_update(const RoundedArrays& arrays, const UpdateFactors<float>& factors);

}  // namespace tactus::ops::cpu
