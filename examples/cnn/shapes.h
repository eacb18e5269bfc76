#pragma once

#include <torch/types.h>

#include <vector>

#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"

/// Noisy pictures of a ring, a square, a diamond or a cross.
class Shapes : public tactus::Dataset {
 public:
  static constexpr std::int64_t kClasses = 4;

  explicit Shapes(std::int64_t count) : labels_(torch::randint(kClasses, {count}, torch::kLong)) {
    const auto uniform = [&](double low, double high) {
      return torch::empty({count, 1, 1, 1}).uniform_(low, high);
    };
    const torch::Tensor axis = torch::linspace(-1, 1, 20);
    const torch::Tensor x = (axis - uniform(-0.2, 0.2)).abs();
    const torch::Tensor y = (axis.unsqueeze(1) - uniform(-0.2, 0.2)).abs();
    const torch::Tensor size = uniform(0.35, 0.6);
    // How far each pixel is from the outline of each shape.
    const torch::Tensor distances =
        torch::stack({x.hypot(y) - size, x.maximum(y) - size, x + y - size,
                      x.minimum(y).maximum(x.maximum(y) - size)});
    images_ = distances.index({labels_, torch::arange(count)}).abs().lt(0.08).to(torch::kFloat);
    images_ += 0.4 * torch::randn_like(images_);
  }

  std::int64_t size() const override { return labels_.size(0); }

  tactus::Batch load(std::span<const std::int64_t> indices) const override {
    const torch::Tensor rows = torch::tensor(std::vector(indices.begin(), indices.end()));
    return {.per_sample = {{"images", images_.index({rows})}, {"labels", labels_.index({rows})}}};
  }

  // Here LibTorch's random functions give the same numbers in every run, on any loader thread.
  tactus::Batch load_for(const tactus::SampleRequest& request) const override {
    tactus::Batch batch = load(request.indices);
    if (!request.is_training) return batch;
    const auto draw = [](std::int64_t low, std::int64_t high) {
      return torch::randint(low, high + 1, {}).item<std::int64_t>();
    };
    for (const torch::Tensor& image : batch.at("images").unbind()) {
      const torch::Tensor turned = image.rot90(draw(0, 3), {1, 2});
      image.copy_(turned.roll({draw(-2, 2), draw(-2, 2)}, {1, 2}));
    }
    return batch;
  }

 private:
  torch::Tensor labels_;
  torch::Tensor images_;
};
