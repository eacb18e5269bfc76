#pragma once

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of LabelSmoothing.
struct LabelSmoothingOptions {
  double smoothing = 0.1;

  void declare(OptionSet& options);
};

/// Trains towards targets that give every class a small share.
class LabelSmoothing final : public ModelChange {
 public:
  using Options = LabelSmoothingOptions;

  explicit LabelSmoothing(const Options& options = {}) : options_(validated(options)) {}

  void change(Model& model) const override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"the targets"}; }

 private:
  Options options_;
};

}  // namespace tactus
