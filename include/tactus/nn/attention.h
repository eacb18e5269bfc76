#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/nn/parts.h"
#include "tactus/nn/scope.h"

namespace tactus::nn {

/// The options of Attention.
struct AttentionOptions {
  std::int64_t heads = 1;
  /// Of the keys and of the values. By default there are as many as of the queries.
  std::optional<std::int64_t> key_heads;
  /// By default the heads divide the model's width among them.
  std::optional<std::int64_t> head_width;
  /// The paths of the Linears that make the queries, the keys and the values, or of one for all.
  std::vector<std::string> projections = {"attention.qkv"};
  std::string output = "attention.output";
  bool has_bias = true;
  /// If it is not as `has_bias` says.
  std::optional<bool> output_has_bias;
  /// Norms of each head's query and key. An empty path leaves them out.
  std::string query_norm, key_norm;
  NormOptions norm;
  /// On the attention weights.
  double dropout = 0;
  /// How far a token sees to each side. By default it sees its whole sequence.
  std::optional<std::int64_t> window;
  /// A token sees none that come after it.
  bool is_causal = false;
  /// With it, the queries and the keys get rotary positions.
  std::optional<double> rotary_theta;
  ops::RotaryScaling rotary_scaling;
  /// Of the output's new weights, if it is not the scope's.
  std::optional<double> output_deviation;
};

/// Multi-head self-attention.
class Attention : public Mixer {
 public:
  Attention(const Scope& scope, std::int64_t width, const AttentionOptions& options);

  /// [tokens, heads × head width]: what the heads have gathered, side by side.
  at::Tensor attend(const at::Tensor& x, Pass& pass) const override;
  const Linear& output() const override { return *output_; }

  double products(std::int64_t length) const override;
  bool can_share_prefixes() const override;
  bool count_activations(detail::ActivationCount& count) const override;
  void use_alibi() override;
  std::optional<std::int64_t> capturable_head_width() const override;
  /// The processes must have equally many heads.
  void check_split(std::int64_t processes) const override;
  /// attend() then gives only this process's heads.
  void split(const TensorGroup& group) override;

 private:
  at::Tensor with_head_norms(const at::Tensor& qkv) const;
  /// With the head norms and the rotary positions, if it has any.
  at::Tensor queries_keys_and_values(const at::Tensor& x, const Pass& pass) const;
  ops::Dropout dropout_for(Pass& pass) const;

  AttentionOptions options_;
  /// This process's, which begin at `first_head_`.
  ops::HeadCounts heads_;
  std::int64_t first_head_ = 0;
  std::int64_t head_width_;
  /// Its mode decides the dropout.
  Scope scope_;
  std::vector<std::shared_ptr<Linear>> projections_;
  std::shared_ptr<Linear> output_;
  std::shared_ptr<Norm> query_norm_, key_norm_;
  std::vector<double> slopes_;
};

}  // namespace tactus::nn
