#pragma once

#include <optional>

#include "tactus/nn/backbone.h"
#include "tactus/nn/convolution.h"
#include "tactus/resnet/resnet.h"

namespace tactus::resnet {

/// A bottleneck has so many times fewer channels inside.
inline constexpr std::int64_t kReduction = 4;

/// ResNet's backbone. An image is one token to it: the mean of the last feature map.
class ResidualNetwork final : public nn::Backbone {
 public:
  ResidualNetwork(const nn::Scope& scope, const ResNet& sizes);

  /// It shows the stem's result and each layer's, with a row for each pixel.
  at::Tensor forward(const Batch& batch, const at::Tensor& wanted,
                     nn::Observer observer) const override;
  std::vector<std::int64_t> offsets(const Batch& batch) const override;
  std::int64_t width() const override { return width_; }
  double products(const Batch& batch) const override;
  bool count_activations(const Batch& batch, std::optional<std::int64_t> wanted,
                         detail::ActivationCount& count) const override;

 private:
  /// A convolution and its norm.
  struct Unit {
    Unit(const nn::Scope& scope, const nn::Convolution::Shape& shape);
    at::Tensor forward(const at::Tensor& x, const ops::BatchNormEpilogue& epilogue) const;
    /// The multiplications for an image of `size`, which becomes the size of the result.
    double products(images::Size& size) const;
    /// The same for the memory of so many images. Returns the bytes of its result.
    double count_activations(images::Size& size, std::int64_t images,
                             detail::ActivationCount& count) const;

    std::shared_ptr<nn::Convolution> convolution;
    std::shared_ptr<nn::BatchNorm> norm;
  };

  struct Layer {
    Layer(const nn::Scope& scope, const std::vector<nn::Convolution::Shape>& shapes);
    at::Tensor forward(const at::Tensor& x) const;

    std::string name;
    /// Where the layer changes the shape of its input.
    std::optional<Unit> shortcut;
    std::vector<Unit> units;
  };

  std::string stem_name_;
  Unit stem_;
  std::vector<Layer> layers_;
  std::int64_t width_;
};

}  // namespace tactus::resnet
