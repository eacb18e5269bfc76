#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/data/batch.h"
#include "tactus/data/tokenizer.h"

namespace tactus {

/// A figure gathered over one evaluation.
class Metric {
 public:
  virtual ~Metric() = default;

  virtual std::string name() const = 0;
  virtual void update(const Batch& batch, const TensorMap& outputs) = 0;
  virtual double value() const = 0;
};

/// What the Trainer trains: a module that knows its batches and its loss.
///
/// The loss has one or more terms, each a sum with a weight. The Trainer divides each sum by the
/// weight of the whole batch, so the gradient is the same however the batch is split.
class Model : public torch::nn::Module {
 public:
  /// Turns loaded samples into the task's, by masking tokens for example. It runs on the loader's
  /// threads, for training and evaluation but not prediction. Take any randomness from `keys`.
  virtual void prepare(Batch& /*batch*/) const {}

  /// Each term's weight in this batch, known before the forward pass. By default there is one
  /// term, which weighs as much as the batch has samples.
  virtual std::vector<double> loss_weights(const Batch& batch) const;
  virtual TensorMap forward(const Batch& batch) = 0;
  /// Each term's sum over the batch. By-products that metrics need may be added to `outputs`.
  virtual std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) = 0;

  /// What prediction returns. Training never asks, so this is the place for costly logits.
  virtual TensorMap predictions(const Batch& /*batch*/, const TensorMap& outputs) {
    return outputs;
  }
  /// Fresh metrics for one evaluation, besides the loss.
  virtual std::vector<std::unique_ptr<Metric>> metrics() const { return {}; }

  /// Files to store beside the weights, such as config.json.
  virtual FileMap files() const { return {}; }
  /// The tokenizer whose files are stored too, if the model has one.
  virtual const Tokenizer* tokenizer() const { return nullptr; }

  /// The parameters by name. One that is tied appears once, under its first name.
  TensorMap unique_parameters() const;
  TensorMap unique_buffers() const;
  /// The parameters and buffers: all that model.safetensors holds.
  TensorMap weights() const;
};

}  // namespace tactus
