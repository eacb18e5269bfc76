#pragma once

#include "tactus/nn/parts.h"
#include "tactus/nn/scope.h"

namespace tactus::nn {

/// How an image is cut into patches and embedded.
struct PatchOptions {
  /// The sides of a patch, and of the images that the positions are learnt for, in pixels.
  std::int64_t patch_size = 16;
  std::int64_t image_size = 224;
  double dropout = 0;
  std::string projection_path = "patch_embeddings.projection";
  std::string class_token_name = "cls_token";
  std::string positions_name = "position_embeddings";
};

/// Makes an image a learnt class token, followed by a token for each square patch. For images of
/// another size it interpolates the positions, and what is left over at an edge is dropped.
class Patches : public Stem {
 public:
  Patches(const Scope& scope, std::int64_t width, const PatchOptions& options);

  std::vector<std::int64_t> offsets(const Batch& batch) const override;
  /// [tokens, width], from the batch's "pixel_values". It shows the result under its scope's name.
  at::Tensor forward(const Batch& batch, Pass& pass) const override;

  std::int64_t width() const override { return projection_.size(0); }
  bool count_activations(detail::ActivationCount& count) const override;
  void check_split(std::int64_t /*processes*/) const override {}

 private:
  Scope scope_;
  PatchOptions options_;
  at::Tensor class_token_, positions_, projection_, bias_;
};

/// The positions [1, 1 + side², width] of a class token and a square of patches, for another grid
/// of patches. They are interpolated bicubically, as in transformers.
at::Tensor resized_positions(const at::Tensor& positions, std::int64_t rows, std::int64_t columns);

}  // namespace tactus::nn
