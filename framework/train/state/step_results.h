#pragma once

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "ops/reading.h"

namespace tactus::detail {

/// The latest step's rate and loss, and the count of skipped steps. The Stepper writes them.
class StepResults {
 public:
  const ops::Reading& loss() const { return loss_; }
  double learning_rate() const { return learning_rate_; }
  /// What the schedule and the scale together multiplied the rates by.
  double lr_factor() const { return lr_factor_; }
  /// The callbacks' factor for the steps to come, and the one that the latest step had.
  double scale() const { return scale_; }
  double applied_scale() const { return applied_scale_; }
  std::int64_t skipped() const { return skipped_; }

  void set_rate(double base_rate, double schedule_factor) {
    applied_scale_ = scale_;
    lr_factor_ = schedule_factor * scale_;
    learning_rate_ = base_rate * lr_factor_;
  }
  void set_scale(double scale) { scale_ = scale; }
  void set_loss(ops::Reading loss) { loss_ = std::move(loss); }
  void count_skip() { ++skipped_; }
  /// Carries on from another program's run.
  void take_over(std::int64_t skipped) { skipped_ = skipped; }

  void save(nlohmann::json& saved) const {
    saved["loss"] = loss_.value();
    saved["learning_rate"] = learning_rate_;
    saved["lr_factor"] = lr_factor_;
    saved["lr_scale"] = scale_;
    saved["skipped_steps"] = skipped_;
  }
  void load(const nlohmann::json& saved) {
    loss_ = saved.at("loss").get<double>();
    saved.at("learning_rate").get_to(learning_rate_);
    lr_factor_ = saved.value("lr_factor", saved.value("next_lr_factor", 1.0));
    scale_ = saved.value("lr_scale", 1.0);
    saved.at("skipped_steps").get_to(skipped_);
  }

 private:
  ops::Reading loss_ = std::numeric_limits<double>::quiet_NaN();
  double learning_rate_ = 0;
  double lr_factor_ = 1;
  double scale_ = 1;
  double applied_scale_ = 1;
  std::int64_t skipped_ = 0;
};

}  // namespace tactus::detail
