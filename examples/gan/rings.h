#pragma once

#include <torch/types.h>

#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"

/// Pictures of a ring, each of another size.
class Rings : public tactus::Dataset {
 public:
  static constexpr std::int64_t kSide = 16;

  std::int64_t size() const override { return 1024; }

  tactus::Batch load(std::span<const std::int64_t> indices) const override {
    const torch::Tensor rows = torch::tensor(std::vector(indices.begin(), indices.end()));
    const torch::Tensor radii = 3 + (2.5 * rows.view({-1, 1, 1, 1}) / size());
    const torch::Tensor axis = torch::arange(kSide) - ((kSide - 1) / 2.0);
    const torch::Tensor distances = axis.hypot(axis.unsqueeze(1)) - radii;
    return {.per_sample = {{"images", (-distances.square()).exp()}}};
  }

  /// Shifts each training picture by up to a pixel.
  tactus::Batch load_for(const tactus::SampleRequest& request) const override {
    tactus::Batch batch = load(request.indices);
    if (!request.is_training) return batch;
    const auto shift = [] { return torch::randint(-1, 2, {}).item<std::int64_t>(); };
    for (const torch::Tensor& image : batch.at("images").unbind()) {
      image.copy_(image.roll({shift(), shift()}, {1, 2}));
    }
    return batch;
  }
};
