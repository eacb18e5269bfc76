#pragma once

#include "support/tensors.h"
#include "tactus/weights/safetensors.h"

// For the files that tests/images/make_fixtures.py writes.
namespace tactus::test {

inline fs::path image_fixture(const fs::path& name) {
  return source_folder() / "tests/fixtures/images" / name;
}

inline const TensorMap& expected_images() {
  static const TensorMap all = read_safetensors(image_fixture("expected.safetensors"));
  return all;
}

/// The largest difference of two values.
inline double furthest(const at::Tensor& actual, const at::Tensor& expected) {
  REQUIRE(actual.sizes() == expected.sizes());
  return (actual.to(at::kDouble) - expected).abs().max().item<double>();
}

/// Makes the Project's recipe one of a very small ResNet, with every kind of augmentation.
inline Strings image_assignments() {
  return {"model=",
          "model={type='classifier', family='resnet', layer_type='basic', depths=[1]}",
          "model.image_size=32",
          "model.embedding_size=4",
          "model.hidden_sizes=[8]",
          "data.train=",
          "data.eval=",
          "data.train={type='images', crop='resized', flip=true, rand_augment=2, hue=0.1}",
          "data.train.files=" + image_fixture("pets").string(),
          "data.eval.split=test",
          "train.batch_size=4"};
}

}  // namespace tactus::test
