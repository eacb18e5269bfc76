#include "train/step/recovery.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <string>

#include "optim/loss_scaler.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

// The average is over about this many steps, and no spike is declared before it has them.
constexpr std::int64_t kAveragedSteps = 10;

// What is wrong with the step; empty if nothing is.
std::string failure_reason(const StepHealth& step, const RecoveryOptions& options,
                           const RecoveryState& state) {
  if (!std::isfinite(step.loss.value())) return "the loss is not finite";
  if (!std::isfinite(step.gradient_norm.value())) return "the gradient is not finite";
  if (options.spike_factor && state.good_steps >= kAveragedSteps && state.average_loss > 0 &&
      step.loss.value() > *options.spike_factor * state.average_loss) {
    return std::format("the loss jumped from about {:.4g} to {:.4g}", state.average_loss,
                       step.loss.value());
  }
  return {};
}

}  // namespace

bool RecoveryState::leaves_out(std::int64_t batch) const {
  return std::ranges::any_of(
      rollbacks, [&](const auto& range) { return range.first <= batch && batch <= range.second; });
}

StepAction check_step(const StepHealth& step, const RecoveryOptions& options, RecoveryState& state,
                      const std::function<bool()>& can_roll_back) {
  if (std::isfinite(step.loss.value()) && !std::isfinite(step.gradient_norm.value()) &&
      step.loss_scale.value() > LossScaler::kLeastScale) {
    log::info("Batch {} overflowed at a loss scale of {:.6g}; skipping the step", step.batch,
              step.loss_scale.value());
    return StepAction::Skip;
  }
  const std::string fault = failure_reason(step, options, state);
  if (fault.empty()) {
    state.skips_in_a_row = 0;
    const auto window = static_cast<double>(std::min(++state.good_steps, kAveragedSteps));
    state.average_loss += (step.loss.value() - state.average_loss) / window;
    return StepAction::Apply;
  }

  constexpr std::string_view kAdvice = "Lower the learning rate or check the data.";
  if (options.rollback && can_roll_back()) {
    if (std::ssize(state.rollbacks) >= options.max_rollbacks) {
      throw Error(std::format("batch {}: {}, and recovery.max_rollbacks ({}) is used up. {}",
                              step.batch, fault, options.max_rollbacks, kAdvice));
    }
    state.rollbacks.emplace_back(step.batch - options.skip_batches + 1, step.batch);
    log::warning("batch {}: {}; rolling back", step.batch, fault);
    return StepAction::RollBack;
  }
  if (++state.skips_in_a_row >= options.max_skips_in_a_row) {
    throw Error(
        std::format("batch {}: {}, which makes {} bad steps in a row "
                    "(recovery.max_skips_in_a_row). None reached the weights. {}",
                    step.batch, fault, state.skips_in_a_row, kAdvice));
  }
  log::warning("batch {}: {}; skipping the step", step.batch, fault);
  return StepAction::Skip;
}

}  // namespace tactus::detail
