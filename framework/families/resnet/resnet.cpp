#include "tactus/resnet/resnet.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "families/resnet/residual_network.h"

namespace tactus::resnet {

tasks::Naming ResNet::naming() const {
  return {.model_type = "resnet",
          .class_prefix = "ResNet",
          .backbone = "resnet",
          .embeddings = "embedder",
          .layers = "encoder.stages",
          .layers_key = "",
          .width_key = "",
          .heads_key = "",
          .inner_width_key = "",
          .positions_key = "",
          .shapeless_keys = {"downsample_in_first_stage", "downsample_in_bottleneck"},
          .packed_linears = {},
          // These choose the feature maps that a detector is given.
          .other_keys = {"out_features", "out_indices", "stage_names"}};
}

void ResNet::check_stages() const {
  constexpr std::size_t kMostStages = 16;
  if (depths.size() != hidden_sizes.size() || depths.empty() || depths.size() > kMostStages) {
    throw InputError(std::format(
        "depths and hidden_sizes need a number for each of 1 to {} stages, and have {} and {}",
        kMostStages, depths.size(), hidden_sizes.size()));
  }
  if (layer_type == LayerType::Bottleneck && std::ranges::min(hidden_sizes) < kReduction) {
    throw InputError(std::format("bottleneck layers need hidden_sizes of at least {}", kReduction));
  }
}

std::unique_ptr<nn::Backbone> ResNet::backbone(const nn::Scope& scope,
                                               const nn::Vocabulary& /*vocabulary*/) const {
  check_stages();
  if (const auto& [attention, activation, blocks] = scope.recomputation();
      attention || activation || blocks) {
    throw InputError(
        "model.recompute_attention, recompute_gelu and recompute_layers are for transformers, and "
        "not for a ResNet");
  }
  return std::make_unique<ResidualNetwork>(scope, *this);
}

images::Preprocessing ResNet::preprocessing(
    const std::optional<images::Preprocessing>& stored) const {
  const images::Preprocessing usual = stored.value_or(images::Preprocessing());
  return image_size ? usual.with_size({*image_size, *image_size}) : usual;
}

tasks::Heads ResNet::heads() const {
  // That of PyTorch's new Linears.
  const auto width = static_cast<double>(hidden_sizes.empty() ? 1 : hidden_sizes.back());
  return {.sequence = {.pooling = tasks::Pooling::First,
                       .dropout_key = "",
                       .output = "classifier.1",
                       .deviation = 1 / std::sqrt(3 * width)}};
}

void ResNet::declare(OptionSet& options) {
  options.add("image_size", image_size, "The side of its square images.")
      .at_least(1)
      .at_most(4096)
      .by_default("that of `from`, or else 224");
  options.add("embedding_size", embedding_size, "The channels after the first convolution.")
      .at_least(1)
      .at_most(16384)
      .fixed();
  options.add("hidden_sizes", hidden_sizes, "The channels of each stage.")
      .at_least(1)
      .at_most(16384)
      .fixed();
  options.add("depths", depths, "The residual layers of each stage.")
      .at_least(1)
      .at_most(1000)
      .fixed();
  options
      .add_choice("layer_type", layer_type, {"basic", "bottleneck"},
                  "Two convolutions of 3 × 3, or a narrow one between two of 1 × 1.")
      .fixed();
  options
      .add("downsample_in_first_stage", downsample_in_first_stage,
           "The first stage halves the image too, as the others do.")
      .fixed();
  options
      .add("downsample_in_bottleneck", downsample_in_bottleneck,
           "A bottleneck halves the image in its first convolution, and not in its second.")
      .fixed();
}

nlohmann::json ResNet::fixed_settings() const {
  return {{"hidden_act", "relu"}, {"num_channels", 3}};
}

}  // namespace tactus::resnet
