#pragma once

#include <torch/nn/module.h>

#include <optional>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/data/batch.h"
#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/activation_taps.h"
#include "tactus/train/metric.h"

namespace tactus {

namespace detail {
class ActivationCount;
}

/// A part of a model, such as one transformer layer.
struct Layer {
  std::string name;
  TensorMap parameters;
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

  /// If it names the terms, each step and evaluation reports them too.
  virtual std::vector<std::string> loss_names() const { return {}; }
  virtual TensorMap forward(const Batch& batch) = 0;
  /// Each term's sum over the batch. By-products that metrics need may be added to `outputs`.
  virtual std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) = 0;

  /// What prediction returns. Training never asks, so this is the place for costly logits.
  virtual TensorMap predictions(const Batch& /*batch*/, const TensorMap& outputs) {
    return outputs;
  }
  /// What an evaluation reports besides the loss.
  virtual Metrics metrics() const { return {}; }

  /// The floating-point operations that a training step on this batch cannot do without.
  virtual std::optional<double> training_flops(const Batch& /*batch*/) const { return {}; }
  /// Goes through a training pass over this batch in bytes alone, for `tactus check`. Returns false
  /// if it cannot, and `check` then measures a few samples.
  virtual bool count_activations(const Batch& /*batch*/, detail::ActivationCount& /*count*/) const {
    return false;
  }
  /// The layer that a parameter belongs to. By default it is the module that holds it.
  virtual std::string layer_of(const std::string& parameter) const;

  /// Its name for a weight that another program stored, or nothing for one that it has no need of.
  virtual std::string own_name(const std::string& stored) const { return stored; }

  /// Files to store beside the weights, such as config.json.
  virtual FileMap files() const { return {}; }
  /// The tokenizer whose files are stored too, if the model has one.
  virtual const Tokenizer* tokenizer() const { return nullptr; }

  /// The parameters by name. One that is tied appears once, under its first name.
  TensorMap unique_parameters() const;
  TensorMap unique_buffers() const;
  /// The parameters and buffers: all that model.safetensors holds.
  TensorMap weights() const;
  /// In the order in which their parameters were registered, which is usually input to output.
  std::vector<Layer> layers() const;

  /// forward() shows its activations here, for callbacks that ask for them.
  ActivationTaps& taps() { return taps_; }

 private:
  ActivationTaps taps_;
};

}  // namespace tactus
