#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tactus/nn/pass.h"
#include "tactus/nn/scope.h"
#include "tactus/ops/nonlinearity.h"

namespace tactus::nn {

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

/// A feed-forward network, in two steps so that a block can fuse and recompute them.
class Mlp {
 public:
  Mlp(const Scope& scope, std::int64_t width, const MlpOptions& options);

  /// Multiplies, and returns the cheap rest of the activation, which can be computed more than
  /// once.
  std::function<at::Tensor()> widen(const at::Tensor& x, Pass& pass) const;
  const Linear& output() const { return *output_; }

  /// Gates it with a second Linear, named "linear", unless it is gated already. With `begins_open`
  /// it goes on computing what it did.
  void add_gate(bool begins_open);
  /// Leaves each process its share of the inner units. widen() then gives only theirs.
  void split(const TensorGroup& group);
  std::uint64_t dropout_sites() const { return options_.dropout > 0 ? 1 : 0; }
  /// The multiplications of a forward pass, for each token.
  double products() const;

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
