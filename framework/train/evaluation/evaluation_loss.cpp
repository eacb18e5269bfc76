#include "train/evaluation/evaluation_loss.h"

#include "tactus/optim/alternating.h"

namespace tactus::detail {

EvaluationLoss::EvaluationLoss(const Optimizer& optimizer, c10::Device device)
    : turns_(turn_names(optimizer)), all_(device) {
  for (const std::string& turn : turns_) by_turn_.try_emplace(turn, device);
  if (turns_.empty()) turns_.emplace_back();
}

void EvaluationLoss::add(const std::string& turn, const std::vector<double>& weights,
                         const std::vector<at::Tensor>& sums) {
  const auto add_to = [&](LossTotal& total) {
    total.add_weights(weights);
    total.add_sums(sums);
  };
  add_to(all_);
  if (!by_turn_.empty()) add_to(by_turn_.at(turn));
}

std::map<std::string, double> EvaluationLoss::report(const std::vector<std::string>& terms,
                                                     ProcessGroup& group) {
  const auto combined_mean = [&](LossTotal& total) {
    total.combine_weights(group);
    total.combine_sums(group);
    return total.mean().item<double>();
  };
  std::map<std::string, double> figures = {{"loss", combined_mean(all_)}};
  if (!by_turn_.empty()) figures["loss"] = 0;
  for (auto& [turn, total] : by_turn_) {
    const double mean = combined_mean(total);
    figures[loss_of_turn(turn)] = mean;
    figures["loss"] += mean;
  }
  for (std::size_t i = 0; i < terms.size(); ++i) figures[terms[i]] = all_.mean_of(i).item<double>();
  return figures;
}

}  // namespace tactus::detail
