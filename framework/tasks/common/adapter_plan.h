#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <vector>

#include "interop/adapters/adapter_config.h"
#include "tactus/tasks/config.h"
#include "tactus/tasks/loaded_weights.h"
#include "tactus/train/supports_lora.h"

namespace tactus::tasks {

/// What LoRA makes of a model: which Linears get factors, which modules train whole, and which
/// tokens' rows train.
class AdapterPlan {
 public:
  /// Changes nothing. A model or a target that does not suit is an InputError.
  AdapterPlan(const torch::nn::Module& model, const Config& config, const LoadedWeights& loaded,
              const LoraSettings& settings);

  /// Adds the factors and freezes the rest. The result lacks the `model_class`. A model of images
  /// has no tokenizer.
  detail::AdapterConfig apply(const Tokenizer* tokenizer) const;

 private:
  void choose_head(const Family& family, const std::vector<std::string>& fresh);
  void target_backbone(const Naming& names);
  void check_targets() const;
  void add_token_rows(const Tokenizer& tokenizer, detail::AdapterConfig& adapter) const;
  /// The paths of the Linears that can be adapted.
  std::vector<std::string> linears() const;

  const torch::nn::Module& model_;
  const Config& config_;
  LoraSettings settings_;
  torch::OrderedDict<std::string, std::shared_ptr<torch::nn::Module>> modules_;
  nn::Narrowing narrowing_;
  detail::AdapterConfig adapter_;
};

}  // namespace tactus::tasks
