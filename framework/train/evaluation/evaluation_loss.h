#pragma once

#include <map>
#include <string>
#include <vector>

#include "tactus/optim/optimizer.h"
#include "train/step/loss_total.h"

namespace tactus::detail {

/// An evaluation's loss. If optimizers take turns, each batch is scored once for each, and the loss
/// is the sum of theirs.
class EvaluationLoss {
 public:
  EvaluationLoss(const Optimizer& optimizer, c10::Device device);

  /// Without turns, one that has no name.
  const std::vector<std::string>& turns() const { return turns_; }
  void add(const std::string& turn, const std::vector<double>& weights,
           const std::vector<at::Tensor>& sums);
  /// "loss", each turn's and each named term's. Every process of the group must call it.
  std::map<std::string, double> report(const std::vector<std::string>& terms, ProcessGroup& group);

 private:
  std::vector<std::string> turns_;
  LossTotal all_;
  std::map<std::string, LossTotal> by_turn_;
};

}  // namespace tactus::detail
