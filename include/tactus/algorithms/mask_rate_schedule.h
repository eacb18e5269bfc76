#pragma once

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of MaskRateSchedule.
struct MaskRateScheduleOptions {
  double initial_rate = 0.3;
  double final_rate = 0.15;
  Time duration = "1dur";

  void declare(OptionSet& options);
};

/// Moves the share of masked tokens in a straight line, and logs it as `mask_rate`. Evaluation
/// keeps the model's own rate.
class MaskRateSchedule final : public BatchShaper {
 public:
  using Options = MaskRateScheduleOptions;

  explicit MaskRateSchedule(const Options& options = {}) : options_(validated(options)) {}

  void shape(const Progress& progress, BatchShape& shape) const override;
  bool matches(Event event, const State& /*state*/) const override {
    return event == Event::BATCH_START;
  }
  void apply(Event event, State& state, Control& control) override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"the masking rate"}; }

 private:
  double rate_at(const Progress& progress) const;

  Options options_;
};

}  // namespace tactus
