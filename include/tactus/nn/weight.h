#pragma once

#include <torch/nn/module.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/log_probs.h"

namespace tactus::detail {
class ActivationCount;
class TensorParallel;
}  // namespace tactus::detail

namespace tactus::nn {

class TokenRows;
struct TiledDecoder;

/// The processes that a layer is split over.
using TensorGroup = std::shared_ptr<detail::TensorParallel>;

/// The shape of a weight in checkpoints.
enum class WeightLayout : std::uint8_t { OutByIn, InByOut };

/// When a weight that is no longer trained is held in bf16. Matmuls keep the run's precision.
enum class Narrowing : std::uint8_t {
  IfExact,
  Always,
  Never,
  ToFp16,  ///< always, but in fp16, for a GPU that multiplies in that
};

/// How to compute with a frozen matrix that is packed into integers, in a row for each output.
class Quantization {
 public:
  virtual ~Quantization() = default;

  /// As ops::linear(), with gradients for x and for the bias, which may be undefined.
  virtual at::Tensor linear(const at::Tensor& x, const at::Tensor& packed,
                            const at::Tensor& bias) const = 0;
  /// The rows `ids`, in fp32.
  virtual at::Tensor rows(const at::Tensor& packed, const at::Tensor& ids) const = 0;
};

/// The matrix of a Linear, an Embedding or a language head. Only this class knows how its values
/// are held (in fp32, in bf16, quantized, split or gathered) and what adapts them.
class Weight {
 public:
  /// Gives the whole values of a parameter, perhaps in a narrower type.
  using Fetch = std::function<at::Tensor(const at::Tensor& parameter)>;

  /// The values become the parameter "weight" of `owner`, which also gets those of any adapter.
  Weight(torch::nn::Module& owner, const at::Tensor& values,
         WeightLayout layout = WeightLayout::OutByIn);
  Weight(const Weight&) = delete;
  Weight& operator=(const Weight&) = delete;

  /// x × weightᵀ + bias for several weights at once, side by side. There is a bias for each, or
  /// none. Where the outputs are split, the biases and the result are this process's share.
  static at::Tensor multiply(std::span<const Weight* const> stack, const at::Tensor& x,
                             at::TensorList biases);
  /// The same for all outputs of one weight, however it is split. `bias` may be undefined.
  at::Tensor logits(const at::Tensor& x, const at::Tensor& bias) const;
  /// The loss of those logits, as ops::linear_cross_entropy() has it. They never exist whole.
  ops::CrossEntropy cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                  const at::Tensor& targets, double smoothing = 0,
                                  const at::Tensor& row_weights = {}) const;
  /// Their log-softmax at the targets, as ops::linear_log_probs() has it. Nor do they for this.
  ops::LogProbs log_probs(const at::Tensor& x, const at::Tensor& bias, const at::Tensor& targets,
                          const ops::LogProbOptions& options = {}) const;
  /// The rows `ids`, in at least fp32. The row `padding` gets no gradient.
  at::Tensor lookup(const at::Tensor& ids, std::int64_t padding = -1) const;
  /// One row as it is stored, without any adapter.
  at::Tensor row(std::int64_t id) const;

  /// Stops training it.
  void freeze(Narrowing narrowing);
  /// Freezes it, and holds `packed` in place of its values.
  void quantize(std::shared_ptr<const Quantization> quantization, const at::Tensor& packed);
  /// Makes every value zero.
  void clear();

  /// Adds scale × B × A to it in matmuls, as LoRA does. A and B are the parameters "lora_A.weight"
  /// [rank, in] and "lora_B.weight" [out, rank]. B begins at zero.
  void add_adapter(std::int64_t rank, double scale);
  /// Lets these rows of a frozen table train, for lookup() and for the logits. They are
  /// the parameter "token_adapter.trainable_tokens_delta".
  void train_rows(const std::vector<std::int64_t>& ids);

  /// Leaves each process a share of each of these sections of the outputs.
  void split_outputs(const TensorGroup& group, const std::vector<std::int64_t>& sections);
  /// Leaves each process a share of the inputs. Matmuls are summed over the group.
  void split_inputs(const TensorGroup& group);
  /// From now on it reads its parameter, which it returns, only through `fetch`.
  at::Tensor fetch_with(Fetch fetch);

  /// Its parameter after freeze(), unless that is quantized or gathered. Otherwise undefined.
  at::Tensor frozen_values() const;

  /// Those of the values and of the adapters.
  std::vector<at::Tensor> parameters() const;
  /// Whether it has an adapter that is switched on.
  bool uses_lora() const { return is_adapted_ && lora_a_.defined(); }
  WeightLayout layout() const { return layout_; }
  c10::Device device() const { return values_.device(); }
  /// Of the whole matrix, however it is held.
  std::int64_t in_features() const { return in_; }
  std::int64_t out_features() const { return out_; }

 private:
  friend class AdaptersOff;
  enum class Split : std::uint8_t { None, Outputs, Inputs };

  bool is_transposed() const { return layout_ == WeightLayout::InByOut && !quantization_; }
  std::int64_t output_dimension() const { return is_transposed() ? 1 : 0; }
  /// The values with a row for each output.
  at::Tensor matrix() const { return is_transposed() ? values_.t() : values_; }
  bool uses_token_rows() const { return is_adapted_ && token_rows_; }
  void expect_unquantized(std::string_view action) const;

  /// These three work on this process's part, and the last two without adapters.
  static at::Tensor multiply_own(std::span<const Weight* const> stack, const at::Tensor& x,
                                 at::TensorList biases);
  static at::Tensor multiply_stored(std::span<const Weight* const> stack, const at::Tensor& x,
                                    at::TensorList biases);
  at::Tensor lookup_stored(const at::Tensor& ids, std::int64_t padding) const;
  /// Of a bias for all outputs, the part that goes with this process's.
  at::Tensor own_bias(const at::Tensor& bias) const;
  /// Whether the logits are a matmul by the values as they are, and the changes of any token rows.
  bool has_plain_logits() const;
  /// How to make the logits by tiles, in whatever way it is held, and what to cut into those.
  std::pair<TiledDecoder, at::Tensor> tiled(const at::Tensor& x, const at::Tensor& bias) const;

  torch::nn::Module* owner_;
  at::Tensor values_;
  WeightLayout layout_;
  std::shared_ptr<const Quantization> quantization_;
  std::int64_t in_, out_;
  bool is_frozen_ = false;

  at::Tensor lora_a_, lora_b_;
  double lora_scale_ = 0;
  std::shared_ptr<TokenRows> token_rows_;
  bool is_adapted_ = true;

  Split split_ = Split::None;
  TensorGroup group_;
  Fetch fetch_;
};

}  // namespace tactus::nn
