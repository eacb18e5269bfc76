#include "tactus/callbacks/speed_monitor.h"

#include "tactus/train/model.h"

namespace tactus {

void SpeedMonitorOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to report.");
  options.add("peak_flops", peak_flops, "The machine's FLOP/s, to report the share that is used.")
      .above(0);
}

void SpeedMonitor::after_load(const State& state, Control& /*control*/) {
  window_ = {state.timestamp()};
}

void SpeedMonitor::before_dataloader(const State& /*state*/, Control& /*control*/) {
  asked_at_ = std::chrono::steady_clock::now();
}

void SpeedMonitor::after_dataloader(const State& /*state*/, Control& /*control*/) {
  window_.data_wait += std::chrono::steady_clock::now() - asked_at_;
}

void SpeedMonitor::before_train_batch(const State& state, Control& /*control*/) {
  if (state.batch().samples() == 0) return;
  window_.flops += state.model().training_flops(state.batch()).value_or(0);
}

void SpeedMonitor::batch_end(const State& state, Control& control) {
  const Timestamp& now = state.timestamp();
  const double seconds = now.seconds() - window_.start.seconds();
  if (seconds <= 0 || !options_.interval.includes_step(state, Event::BATCH_END)) return;

  const auto log_rate = [&](const char* key, auto amount) {
    if (amount > 0) control.log(key, static_cast<double>(amount) / seconds);
  };
  log_rate("speed/batches_per_second", now.batch - window_.start.batch);
  log_rate("speed/samples_per_second", now.sample - window_.start.sample);
  log_rate("speed/tokens_per_second", now.token - window_.start.token);
  const double flops = control.sum_over_processes(window_.flops);
  log_rate("speed/flops_per_second", flops);
  if (options_.peak_flops) log_rate("speed/share_of_peak", flops / *options_.peak_flops);
  control.log("speed/data_wait_seconds", window_.data_wait.count());
  control.log("speed/data_wait_share", window_.data_wait.count() / seconds);
  window_ = {now};
}

}  // namespace tactus
