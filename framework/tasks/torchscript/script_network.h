#pragma once

#include <torch/csrc/jit/api/module.h>
#include <torch/nn/module.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus::detail {

/// A TorchScript file, behind a tree of ordinary modules that has its names, its tensors and its
/// modes. The Trainer and algorithms work on that tree.
class ScriptNetwork {
 public:
  /// Builds the tree under `root`, which must outlive it. A file that cannot be trained is an
  /// InputError.
  ScriptNetwork(const std::filesystem::path& file, torch::nn::Module& root);

  bool has_method(const std::string& name) const { return script_.find_method(name).has_value(); }
  /// Without `self`.
  std::vector<c10::Argument> arguments_of(const std::string& method) const;
  /// In the modes that the tree has now.
  c10::IValue call(const std::string& method, const torch::jit::Kwargs& arguments);

  /// The tensors that are part of its code. The tree moves the others.
  void move_constants(c10::Device device);
  /// The file as it would be with these weights, in eval mode.
  std::string saved_with(const TensorMap& weights) const;

 private:
  struct Part {
    torch::jit::Module script;
    torch::nn::Module* mirror;
    /// It was saved in eval mode within a module that was not, and so stays in that.
    bool is_held;
  };
  struct Buffer {
    torch::jit::Module owner;
    std::string name;
    at::Tensor tensor;
    /// What the script was given for it.
    at::Tensor lent;
  };

  void mirror(const torch::jit::Module& script, torch::nn::Module& module);

  std::string bytes_;
  torch::jit::Module script_;
  std::vector<Part> parts_;
  std::vector<Buffer> buffers_;
};

}  // namespace tactus::detail
