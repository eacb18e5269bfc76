#pragma once

#include "tactus/tasks/family.h"

namespace tactus::resnet {

/// ResNet (He et al., 2016), with the keys of Hugging Face's ResNetConfig and its defaults, which
/// are ResNet-50's. It has none of the sizes of a transformer.
class ResNet : public tasks::Family {
 public:
  /// Whether a layer has two convolutions, as in ResNet-18, or three, as in ResNet-50.
  enum class LayerType : std::uint8_t { Basic, Bottleneck };

  tasks::Naming naming() const override;
  std::unique_ptr<nn::Backbone> backbone(const nn::Scope& scope,
                                         const nn::Vocabulary& vocabulary) const override;
  bool reads_images() const override { return true; }
  images::Preprocessing preprocessing(
      const std::optional<images::Preprocessing>& stored) const override;
  tasks::Heads heads() const override;
  void declare(OptionSet& options) override;
  nlohmann::json fixed_settings() const override;

  /// No weight depends on it. By default it is that of a pretrained model's images, or 224.
  std::optional<std::int64_t> image_size;
  std::int64_t embedding_size = 64;
  /// For each stage.
  std::vector<std::int64_t> hidden_sizes = {256, 512, 1024, 2048};
  std::vector<std::int64_t> depths = {3, 4, 6, 3};
  LayerType layer_type = LayerType::Bottleneck;
  bool downsample_in_first_stage = false;
  bool downsample_in_bottleneck = false;

 private:
  /// Throws an InputError for sizes that do not go together.
  void check_stages() const;
};

}  // namespace tactus::resnet
