#include "tactus/callbacks/lr_finder.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "lr_curve.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"
#include "tactus/optim/alternating.h"
#include "tactus/train/model.h"
#include "tactus/train/remote_logger.h"
#include "tactus/train/saver.h"
#include "tactus/train/trainer.h"

namespace tactus {
namespace {

// One such step may only have had an odd batch.
constexpr std::int64_t kWildStepsToStop = 3;

// From 0 to 1. A run that is shorter than the test still covers the range.
double share_swept(const Progress& progress, std::int64_t steps) {
  const double by_steps = static_cast<double>(progress.now.batch) / static_cast<double>(steps - 1);
  return std::min(std::max(by_steps, progress.fraction_of(progress.max_duration)), 1.0);
}

// A tracking server could not forget these steps when the real run takes the folder.
bool outlasts_a_trial(const std::shared_ptr<Callback>& callback) {
  return std::dynamic_pointer_cast<detail::Saver>(callback) ||
         std::dynamic_pointer_cast<detail::RemoteLogger>(callback);
}

}  // namespace

void LrFinderOptions::declare(OptionSet& options) {
  options.add("min_lr", min_lr, "The rate of the first step.").above(0);
  options.add("max_lr", max_lr, "The rate of the last.").above(0);
  options.add("steps", steps, "The steps to get there in, each by the same factor.").at_least(10);
  options.review({"min_lr", "max_lr"}, [this](Review& review) {
    if (max_lr <= min_lr) review.fail("max_lr", "it must be above min_lr");
  });
}

void LrFinder::adapt(TrainerSetup& setup) const {
  if (!setup.has_training_data()) return;
  if (std::dynamic_pointer_cast<AlternatingOptimizer>(setup.optimizer)) {
    throw InputError("lr_finder needs one optimizer and one loss, and these take turns");
  }
  std::erase_if(setup.callbacks, outlasts_a_trial);
  setup.schedule = nullptr;
  setup.train.eval_first = false;
  for (Evaluator& evaluator : setup.evaluators) {
    evaluator.interval = [](const State&, Event) { return false; };
  }
  setup.recovery.spike_factor.reset();
  setup.recovery.max_skips_in_a_row = options_.steps + 1;
}

void LrFinder::after_load(const State& state, Control& /*control*/) {
  if (!state.has_training_data()) return;
  if (state.timestamp().batch > 0) {
    throw InputError(std::format(
        "the run is already at batch {}; use another run.dir, and to test a trained model, "
        "load.from with load.weights_only = true",
        state.timestamp().batch));
  }
  if (state.optimizer().learning_rate() <= 0) throw InputError("it needs an optimizer.lr above 0");
}

void LrFinder::fit_start(const State& state, Control& /*control*/) {
  weights_ = state.model().weights();
  for (const auto& [name, weight] : weights_) {
    first_weights_[name] = weight.detach().to(weight.options().device(at::kCPU),
                                              /*non_blocking=*/false, /*copy=*/true);
  }
}

void LrFinder::before_dataloader(const State& state, Control& control) {
  const double share = share_swept(state.progress(), options_.steps);
  const double rate = options_.min_lr * std::pow(options_.max_lr / options_.min_lr, share);
  control.set_learning_rate_scale(rate / state.optimizer().learning_rate());
}

void LrFinder::batch_end(const State& state, Control& control) {
  wild_steps_ = detail::is_wild_loss(curve_, state.loss()) ? wild_steps_ + 1 : 0;
  if (std::isfinite(state.loss())) curve_.push_back({state.learning_rate(), state.loss()});
  if (wild_steps_ == kWildStepsToStop) {
    control.request_stop(
        std::format("the loss diverges at a rate of {:.2g}", state.learning_rate()));
  } else if (state.timestamp().batch >= options_.steps) {
    control.request_stop("every rate has been tried");
  }
}

void LrFinder::fit_end(const State& state, Control& control) {
  restore_weights();
  suggestion_ = detail::steepest_rate(curve_);
  if (state.rank() > 0) return;
  if (suggestion_) {
    control.log("suggested_lr", *suggestion_);
    log::info("The loss fell fastest at a rate of {0:.2g}; try optimizer.lr = {0:.2g}",
              *suggestion_);
  } else {
    log::warning(
        "the loss fell by no more than its noise, so no rate is suggested; try more steps, "
        "a larger batch or another range");
  }
  if (state.run_dir().empty() || curve_.size() < 2) return;
  const std::filesystem::path file = state.run_dir() / "lr_finder.svg";
  detail::write_file_atomically(file, detail::plot_of(curve_, suggestion_));
  control.log_file("lr_finder", file);
  log::info("The plot of the loss against the rate is in {}", file.string());
}

void LrFinder::restore_weights() {
  for (const auto& [name, first] : first_weights_) weights_.at(name).detach().copy_(first);
  first_weights_.clear();
  weights_.clear();
}

}  // namespace tactus
