#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>

#include "tactus/core/random.h"

namespace tactus::nn {

/// How learnt positions begin. From sinusoids, attention finds a token's neighbours much sooner.
enum class PositionInit : std::uint8_t { Normal, Sinusoidal };

/// How new weight matrices are drawn: from a normal distribution around 0.
struct Initializer {
  double deviation = 0.02;
  /// In deviations. Without it the distribution is not truncated.
  std::optional<double> cutoff;
  /// On the meta device, weights have shapes and no memory.
  c10::DeviceType device = c10::kCPU;
  /// The weights will all be overwritten, so none is drawn.
  bool is_skipped = false;
  /// The weights get no memory until a Trainer places them, so that each process makes only its
  /// own part, on its device and in its type.
  bool is_deferred = false;
  /// Each value is addressed from it by its place. By default it comes from LibTorch's generator.
  std::optional<RandomKey> key;
  PositionInit position_init = PositionInit::Normal;

  /// The same with a key, for weights of this name.
  Initializer named(const std::string& name) const;
  at::Tensor matrix(std::int64_t rows, std::int64_t columns,
                    std::optional<std::int64_t> zero_row = {}) const;
  /// The same for a table with a row for each position.
  at::Tensor positions(std::int64_t rows, std::int64_t columns,
                       std::optional<std::int64_t> zero_row = {}) const;
};

}  // namespace tactus::nn
