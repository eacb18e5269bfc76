#pragma once

#include <memory>
#include <set>
#include <utility>

#include "distributed/parallelism.h"
#include "tactus/optim/gradients.h"
#include "tactus/train/model.h"

namespace tactus::detail {

/// What a run keeps beside its model: how processes share it, its gradients and its averages.
class ModelState {
 public:
  /// Until the model is placed, that of one process.
  Parallelism& parallelism() const { return *parallelism_; }
  void place(std::shared_ptr<Parallelism> parallelism, Gradients gradients) {
    parallelism_ = std::move(parallelism);
    gradients_ = std::move(gradients);
    loads_on_demand_ = false;
  }

  /// Until the model is placed, load_if_allowed() gives lazy weights their values, on the host.
  void allow_loading_on_demand() { loads_on_demand_ = true; }
  void load_if_allowed(const Model& model) const;

  const Gradients& gradients() const { return gradients_; }
  Gradients& gradients() { return gradients_; }
  const TensorMap& averages() const { return averages_; }
  TensorMap& averages() { return averages_; }

  void hold_in_eval_mode(std::shared_ptr<torch::nn::Module> module) {
    module->eval();
    held_in_eval_mode_.insert(std::move(module));
  }
  /// Model::train() undoes a hold, so each step renews them.
  void renew_holds() const {
    for (const auto& module : held_in_eval_mode_) module->eval();
  }

 private:
  std::shared_ptr<Parallelism> parallelism_ = std::make_shared<Parallelism>();
  Gradients gradients_{TensorMap()};
  TensorMap averages_;
  bool loads_on_demand_ = false;
  std::set<std::shared_ptr<torch::nn::Module>> held_in_eval_mode_;
};

}  // namespace tactus::detail
