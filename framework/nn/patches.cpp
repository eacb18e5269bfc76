#include "tactus/nn/patches.h"

#include <ATen/ATen.h>

#include <cmath>
#include <format>

#include "ops/autocast.h"
#include "ops/gpu.h"
#include "tactus/ops/linear.h"

namespace tactus::nn {
namespace {

constexpr std::int64_t kColours = 3;

// How many patches fit down an image, and across it.
std::pair<std::int64_t, std::int64_t> grid_of(const at::Tensor& pixels, std::int64_t patch_size) {
  if (std::min(pixels.size(2), pixels.size(3)) < patch_size) {
    throw InputError(std::format("an image of {} × {} pixels is smaller than model.patch_size ({})",
                                 pixels.size(3), pixels.size(2), patch_size));
  }
  return {pixels.size(2) / patch_size, pixels.size(3) / patch_size};
}

// [to, from]: what each point of a line takes from those of a line of another length.
at::Tensor bicubic_weights(std::int64_t from, std::int64_t to, c10::Device device) {
  const at::Tensor identity = at::eye(from).view({1, 1, from, from});
  return ops::upload(at::upsample_bicubic2d(identity, {to, from}, false).view({to, from}), device);
}

}  // namespace

// By products, since on a GPU the gradient of an interpolation differs from run to run.
at::Tensor resized_positions(const at::Tensor& positions, std::int64_t rows, std::int64_t columns) {
  const std::int64_t side = std::llround(std::sqrt(positions.size(1) - 1));
  if (rows == side && columns == side) return positions;
  const ops::NoAutocast in_fp32;
  const at::Tensor square = positions.slice(1, 1).reshape({side, -1}).to(at::kFloat);
  const at::Tensor tall = bicubic_weights(side, rows, square.device()).mm(square);
  const at::Tensor grid =
      bicubic_weights(side, columns, square.device()).matmul(tall.view({rows, side, -1}));
  return at::cat({positions.slice(1, 0, 1), grid.reshape({1, rows * columns, -1})}, 1);
}

Patches::Patches(const Scope& scope, std::int64_t width, const PatchOptions& options)
    : scope_(scope), options_(options) {
  const auto initializer = [&](const std::string& name) {
    Initializer own = scope.initializer().named(scope.name() + "." + name);
    own.is_deferred = false;
    return own;
  };
  const auto add = [](const Scope& owner, const std::string& name, const at::Tensor& values) {
    return owner.module().register_parameter(name, values.clone());
  };
  const std::int64_t patch = options.patch_size;
  const std::int64_t side = options.image_size / patch;
  class_token_ = add(scope, options.class_token_name,
                     initializer(options.class_token_name).matrix(1, width).unsqueeze(0));
  positions_ =
      add(scope, options.positions_name,
          initializer(options.positions_name).positions(1 + (side * side), width).unsqueeze(0));
  projection_ = add(scope / options.projection_path, "weight",
                    initializer(options.projection_path)
                        .matrix(width, kColours * patch * patch)
                        .view({width, kColours, patch, patch}));
  bias_ = scope.bias(options.projection_path + ".bias", width);
}

std::vector<std::int64_t> Patches::offsets(const Batch& batch) const {
  const at::Tensor& pixels = pixels_of(batch);
  const auto [rows, columns] = grid_of(pixels, options_.patch_size);
  std::vector<std::int64_t> starts = {0};
  while (std::ssize(starts) <= pixels.size(0)) {
    starts.push_back(starts.back() + 1 + (rows * columns));
  }
  return starts;
}

at::Tensor Patches::forward(const Batch& batch, Pass& pass) const {
  const at::Tensor& pixels = pixels_of(batch);
  const std::int64_t samples = pixels.size(0);
  const std::int64_t patch = options_.patch_size;
  const auto [rows, columns] = grid_of(pixels, patch);
  // Patches do not overlap, so the convolution is one product. The colours come last in each, as
  // they do in memory.
  const at::Tensor patches =
      pixels.unfold(2, patch, patch).unfold(3, patch, patch).permute({0, 2, 3, 4, 5, 1});
  const at::Tensor projected = ops::linear(patches.reshape({samples * rows * columns, -1}),
                                           projection_.permute({0, 2, 3, 1}).flatten(1), bias_);
  const at::Tensor class_token = ops::widened(class_token_);
  const at::Tensor tokens =
      at::cat({class_token.expand({samples, 1, width()}),
               projected.view({samples, rows * columns, width()}).to(class_token.scalar_type())},
              1);
  const at::Tensor placed =
      (tokens + resized_positions(ops::widened(positions_), rows, columns)).flatten(0, 1);
  return pass.observe(scope_.name(),
                      ops::dropout(placed, pass.next_dropout(scope_.module(), options_.dropout)));
}

}  // namespace tactus::nn
