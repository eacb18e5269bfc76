#pragma once

#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"
#include "tactus/train/supports_lora.h"

namespace tactus {

/// The options of Lora.
struct LoraOptions : LoraSettings {
  void declare(OptionSet& options);
};

/// Freezes a pretrained model, and trains a low-rank update of its Linears and any new head.
/// Checkpoints then hold only those, as PEFT stores them.
class Lora final : public ModelChange {
 public:
  using Options = LoraOptions;
  explicit Lora(const Options& options = {}) : options_(validated(options)) {}

  void check(const Model& model) const override;
  void change(Model& model) const override;
  void apply(Event event, State& state, Control& control) override;
  std::vector<std::string> claims() const override;

 private:
  Options options_;
};

}  // namespace tactus
