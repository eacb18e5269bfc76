#pragma once

#include <memory>
#include <vector>

#include "tactus/bert/layers.h"
#include "tactus/data/batch.h"
#include "tactus/ops/graphs.h"
#include "tactus/train/activation_taps.h"

namespace tactus::bert {

class Embeddings;
class EncoderLayer;
class Pass;

enum class Pooler : std::uint8_t { Without, With };

/// Hugging Face's BertModel, on batches without padding.
class Encoder : public torch::nn::Module {
 public:
  Encoder(const Config& config, std::int64_t vocab_size, std::int64_t pad_id, Pooler pooler);

  /// [tokens, hidden], from the batch's "input_ids" and any "token_type_ids". With `wanted`, which
  /// holds positions on the host, only those rows: that spares most of the last layer.
  at::Tensor forward(const Batch& batch, const ActivationTaps& taps,
                     const at::Tensor& wanted = {}) const;
  /// From the rows at first_positions(). It needs the pooler.
  at::Tensor pool(const at::Tensor& firsts) const;
  const at::Tensor& word_embeddings() const;

  void use_alibi();
  /// With `as_identity` the gates begin open, so that trained blocks compute what they did.
  void add_gates(const Config& config, bool as_identity);

 private:
  /// Undefined where CUDA graphs do not apply.
  at::Tensor layers_by_graph(const at::Tensor& embedded, const Batch& batch,
                             const Pass& pass) const;
  void list_layer_parts();

  std::int64_t head_width_;
  /// False if the layers do something that a graph cannot replay.
  bool is_capturable_;
  mutable ops::GraphCache graphs_;
  /// Of all layers. Walking the modules for them would slow each small step.
  std::vector<at::Tensor> layer_parameters_;
  std::vector<std::shared_ptr<torch::nn::Module>> layer_modules_;
  std::shared_ptr<Embeddings> embeddings_;
  std::vector<std::shared_ptr<EncoderLayer>> layers_;
  std::shared_ptr<Dense> pooler_;
};

/// Where each sample begins, on the host.
at::Tensor first_positions(const Batch& batch);

/// A multiplication and an addition, once forward and twice backward.
inline constexpr double kFlopsPerProduct = 6;

/// The operations of a training step in the encoder's matrix products.
double encoder_flops(const Config& config, const Batch& batch);
/// "bert.embeddings", "bert.encoder.layer.N", or for a head the first part of the name.
std::string layer_of(const std::string& parameter);

}  // namespace tactus::bert
