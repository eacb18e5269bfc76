#pragma once

#include <memory>
#include <string>

#include "tactus/nn/layers.h"

namespace tactus::nn {

/// What the backward pass computes again, so that the forward pass need not keep it.
struct Recomputation {
  bool attention = false;
  bool activation = false;
  bool blocks = false;
};

/// A place in a model's tree of modules. Layers register their parameters through one, under
/// dotted paths, so that the same layers can have the names of any checkpoint. The model must
/// outlive its scopes.
class Scope {
 public:
  explicit Scope(torch::nn::Module& model, const Initializer& initializer = {},
                 Recomputation recomputation = {})
      : module_(&model), initializer_(initializer.named("")), recomputation_(recomputation) {}

  /// The scope at a path below this one. Empty modules are made for any steps that are missing.
  Scope operator/(const std::string& path) const;
  Scope operator/(std::int64_t index) const { return *this / std::to_string(index); }
  /// The scope of the module that holds what is at this path.
  Scope parent_of(const std::string& path) const;
  /// The same place, with new weights of another standard deviation.
  Scope with_deviation(double deviation) const;
  /// The same place, with Linears that store their weights in another way.
  Scope with_layout(WeightLayout layout) const;
  /// The same place, for layers that keep more or less for the backward pass.
  Scope with_recomputation(Recomputation recomputation) const;

  /// Makes a module of any type, such as a Norm of one's own.
  template <class Module, class... Args>
  std::shared_ptr<Module> add(const std::string& path, const Args&... args) const {
    return parent_of(path).module().register_module(last_step_of(path),
                                                    std::make_shared<Module>(args...));
  }
  std::shared_ptr<Linear> linear(const std::string& path, std::int64_t in, std::int64_t out,
                                 bool has_bias = true) const;
  /// Null if the path is empty.
  std::shared_ptr<Norm> norm(const std::string& path, std::int64_t width,
                             const NormOptions& options = {}) const;
  std::shared_ptr<Embedding> embedding(const std::string& path, std::int64_t rows,
                                       std::int64_t width,
                                       std::optional<std::int64_t> padding = {}) const;
  /// The same with a row for each position.
  std::shared_ptr<Embedding> positions(const std::string& path, std::int64_t rows,
                                       std::int64_t width,
                                       std::optional<std::int64_t> padding = {}) const;
  /// A parameter that begins at zero.
  at::Tensor bias(const std::string& path, std::int64_t size) const;

  /// Its path from the model.
  const std::string& name() const { return name_; }
  torch::nn::Module& module() const { return *module_; }
  const Initializer& initializer() const { return initializer_; }
  const Recomputation& recomputation() const { return recomputation_; }

 private:
  static std::string last_step_of(const std::string& path) {
    return path.substr(path.rfind('.') + 1);
  }
  Initializer initializer_at(const std::string& path) const {
    return initializer_.named(name_.empty() ? path : name_ + "." + path);
  }

  torch::nn::Module* module_;
  std::string name_;
  Initializer initializer_;
  Recomputation recomputation_;
  WeightLayout layout_ = WeightLayout::OutByIn;
};

}  // namespace tactus::nn
