#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <string>
#include <utility>

#include "tactus/callbacks/best_score.h"
#include "tactus/checkpoint/checkpoint_folder.h"
#include "tactus/config/options.h"
#include "tactus/train/interval.h"
#include "tactus/train/saver.h"

namespace tactus {

/// How many checkpoints to keep.
struct KeepCount {
  /// All of them.
  KeepCount() = default;
  KeepCount(std::int64_t count) : newest(count) {}

  std::optional<std::int64_t> newest;
};

namespace detail {
TACTUS_DECLARE_OPTION_TYPE(KeepCount);
}

/// The options of CheckpointSaver.
struct CheckpointSaverOptions {
  Interval interval = "10m";
  std::string folder = "checkpoints";
  /// Unset, it is all of them in C++, and has another default in a recipe.
  std::optional<KeepCount> keep;
  std::optional<std::int64_t> keep_every;
  std::optional<std::string> best_metric;
  std::optional<std::string> best_evaluator;
  BestMode best_mode = BestMode::Auto;
  bool weights_only = false;

  void declare(OptionSet& options);
};

/// Writes checkpoints in the background, and deletes old ones once the new one is safe.
class CheckpointSaver final : public detail::Saver, public detail::MetricWatcher {
 public:
  using Options = CheckpointSaverOptions;

  explicit CheckpointSaver(const Options& options = {});

  void close() override { wait(); }

 private:
  std::string folder() const override { return options_.folder; }
  Time period() const override { return options_.interval.every().value_or(0); }
  std::optional<Watched> watched() const override {
    if (!options_.best_metric || options_.best_metric == detail::kTrainingLoss) return {};
    return Watched{*options_.best_metric, options_.best_evaluator};
  }
  bool has_criterion() const override { return options_.best_metric.has_value(); }
  void follow(const detail::Judge& judge) override { judge_ = &judge; }
  std::string best_by() const override { return best_ ? best_->measure().metric : ""; }
  void open(const State& state, const detail::SaverContext& context) override;
  void offer(const State& state, const detail::SavePoint& point) override;
  void wait() override;
  std::optional<WrittenCheckpoint> take_written() override { return std::exchange(written_, {}); }

  void init(const State& state, Control& control) override;
  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

  bool take_interval(const State& state, const detail::SavePoint& point);
  void save(const State& state, const detail::SavePoint& point);
  void prune(const detail::CheckpointFolder& folder, std::int64_t batch) const;

  Options options_;
  /// The interval without its firing at the end, which must not shift the milestones.
  Interval regular_interval_;
  std::optional<detail::CheckpointFolder> folder_;
  std::filesystem::path pinned_;
  std::string run_best_by_;

  const detail::Judge* judge_ = nullptr;
  std::optional<detail::BestScore> best_;
  std::int64_t interval_count_ = 0;
  std::optional<std::int64_t> interval_batch_;
  std::optional<std::int64_t> saved_batch_;
  bool saved_as_best_ = false;
  /// A save is due, but waits for the run's last evaluation.
  bool is_save_pending_ = false;
  std::optional<WrittenCheckpoint> written_;
  // Last, so that a write ends before what it uses.
  std::future<WrittenCheckpoint> writing_;
};

}  // namespace tactus
