#pragma once

#include <optional>
#include <string>

#include "tactus/nn/scope.h"

namespace tactus::nn {

/// The nonlinearity that follows a Projection's dense layer.
enum class Activation : std::uint8_t { Gelu, Relu, Tanh };

/// The options of Projection.
struct ProjectionOptions {
  /// An empty path leaves that layer out.
  std::string dense;
  Activation activation = Activation::Gelu;
  std::string norm_path;
  NormOptions norm;
  bool has_bias = true;
  /// Of the new weights, if it is not the scope's.
  std::optional<double> deviation;
};

/// A square Linear, an activation and a norm: what a head has before its last layer.
class Projection {
 public:
  Projection(const Scope& scope, std::int64_t width, const ProjectionOptions& options);

  at::Tensor forward(const at::Tensor& x) const;
  /// The multiplications of a forward pass, for each row.
  std::int64_t products() const {
    return dense_ ? dense_->in_features() * dense_->out_features() : 0;
  }

 private:
  at::Tensor activated(const at::Tensor& x) const;

  std::shared_ptr<Linear> dense_;
  Activation activation_;
  std::shared_ptr<Norm> norm_;
};

}  // namespace tactus::nn
