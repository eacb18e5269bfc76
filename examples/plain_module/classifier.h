#pragma once

#include "perceptron.h"
#include "tactus/config/options.h"
#include "tactus/train/model.h"

struct ClassifierOptions {
  std::int64_t width = 64;
  std::int64_t classes = 3;

  void declare(tactus::OptionSet& options) {
    options.add("width", width, "Units in each hidden layer.").at_least(1).fixed();
    options.add("classes", classes, "How many classes there are.").at_least(2).fixed();
  }
};

/// Tells the Trainer how to give the module a batch, and what its loss is.
class Classifier : public tactus::Model {
 public:
  using Options = ClassifierOptions;

  explicit Classifier(const Options& options)
      : network_(register_module(
            "network", std::make_shared<Perceptron>(2, options.width, options.classes))) {}

  tactus::TensorMap forward(const tactus::Batch& batch) override {
    return {{"logits", network_->forward(batch.at("points"))}};
  }

  // A sum, not a mean: the Trainer divides by the size of the whole batch.
  std::vector<at::Tensor> loss(const tactus::Batch& batch, tactus::TensorMap& outputs) override {
    outputs["targets"] = batch.at("arms");
    return {at::cross_entropy_loss(outputs.at("logits"), batch.at("arms"), {}, at::Reduction::Sum)};
  }

 private:
  std::shared_ptr<Perceptron> network_;
};
