#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tactus/nn/parts.h"
#include "tactus/nn/scope.h"
#include "tactus/ops/nonlinearity.h"

namespace tactus::nn {

/// The options of Mlp.
struct MlpOptions {
  std::int64_t inner_width = 0;
  /// One Linear. A gated activation may also have one for its gates and one for their factors.
  std::vector<std::string> inputs = {"mlp.input"};
  std::string output = "mlp.output";
  bool has_bias = true;
  ops::Nonlinearity activation = ops::Nonlinearity::Gelu;
  /// On the activation.
  double dropout = 0;
  /// Of the output's new weights, if it is not the scope's.
  std::optional<double> output_deviation;
};

/// A Linear, an activation that may be gated, and another Linear.
class Mlp : public FeedForward {
 public:
  Mlp(const Scope& scope, std::int64_t width, const MlpOptions& options);

  std::function<at::Tensor()> widen(const at::Tensor& x, Pass& pass) const override;
  const Linear& output() const override { return *output_; }

  double products() const override;
  bool can_share_prefixes() const override;
  bool count_activations(detail::ActivationCount& count) const override;
  /// The gate is a second Linear, named "linear".
  void add_gate(bool begins_open) override;
  bool is_capturable() const override { return true; }
  void check_split(std::int64_t /*processes*/) const override {}
  /// widen() then gives only this process's inner units.
  void split(const TensorGroup& group) override;

 private:
  std::int64_t inner_parts() const { return ops::is_gated(options_.activation) ? 2 : 1; }

  MlpOptions options_;
  Scope scope_;
  std::vector<std::shared_ptr<Linear>> inputs_;
  std::shared_ptr<Linear> output_;
  /// The first of this process's inner units.
  std::int64_t first_unit_ = 0;
};

}  // namespace tactus::nn
