#pragma once

#include <filesystem>
#include <string>

#include "tactus/core/maps.h"

namespace torch::nn {
class Module;
}

// Trained weights for programs that use LibTorch without Tactus.
namespace tactus {

class Trainer;

/// Writes the Trainer's model, or any module in it, so that `torch::load` reads it into a module of
/// the same class. It has the averaged weights if there are any. All processes must call it, and
/// the first writes.
void save_module(Trainer& trainer, const torch::nn::Module& module,
                 const std::filesystem::path& file);

/// Gives a module the weights of a checkpoint, which are the averaged ones if there are any. A run
/// folder stands for its best checkpoint, or else its newest. `name` is what the model registered
/// the module as, and is empty for the model itself. If they do not fit, it is an InputError and
/// nothing has changed.
void load_module(torch::nn::Module& module, const std::filesystem::path& checkpoint,
                 const std::string& name = {});

/// A Model that also derives from this adds its weights to each checkpoint in a format of its own.
class ExportsWeights {
 public:
  virtual ~ExportsWeights() = default;
  /// `weights` are those of model.safetensors, on the CPU.
  virtual FileMap exported(const TensorMap& weights) const = 0;
};

}  // namespace tactus
