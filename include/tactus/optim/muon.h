#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tactus/optim/adam.h"

namespace tactus {

/// The options of Muon.
struct MuonOptions {
  /// How the rate is scaled by a matrix's shape.
  enum class RateAdjustment : std::uint8_t { MatchRmsAdamW, Original };
  /// The dtype of the Newton-Schulz iterations.
  enum class IterationType : std::uint8_t { Bf16, Fp32 };

  double lr = 1e-3;
  double momentum = 0.95;
  bool nesterov = true;
  std::int64_t ns_steps = 5;
  IterationType ns_precision = IterationType::Bf16;
  RateAdjustment adjust_lr = RateAdjustment::MatchRmsAdamW;
  std::vector<std::string> adamw = {"*embed*",        "*.wte.*", "*.wpe.*",
                                    "lm_head.weight", "score.*", "classifier.*"};
  std::vector<double> betas = {0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 0.1;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// Moves each matrix along its orthogonalized momentum, as torch.optim.Muon does. Embeddings, last
/// layers and vectors get AdamW.
class Muon final : public detail::AdamFamily {
 public:
  using Options = MuonOptions;
  explicit Muon(const Options& options = {}) : AdamFamily(validated(options)), options_(options) {}

 private:
  TensorMap initial_state(const std::string& name, const at::Tensor& parameter) const override;
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
  void update_on_device(const SlotGroup& group, double lr_factor,
                        const FusedStep& step) const override;
  void update_rounded(const SlotGroup& group, double lr_factor,
                      const ops::StepScale& scale) const override;
  at::Tensor orthogonalized(const at::Tensor& matrix) const;
  /// This process's part of the orthogonalized whole, and what its shape multiplies the rate by.
  std::pair<at::Tensor, double> direction_of(const Slot& slot, const at::Tensor& momentum) const;

  Options options_;
};

}  // namespace tactus
