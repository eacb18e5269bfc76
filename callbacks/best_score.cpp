#include "tactus/callbacks/best_score.h"

#include <cmath>
#include <limits>
#include <utility>

#include "tactus/train/saved_state.h"

namespace tactus::detail {
const Score* score_of(const StoredCheckpoint& checkpoint) {
  return checkpoint.manifest && checkpoint.manifest->best ? &*checkpoint.manifest->best : nullptr;
}

// Each checkpoint with a score beat all before it, so the last is the best.
const StoredCheckpoint* best_of(const std::vector<StoredCheckpoint>& own, const Score& like) {
  const StoredCheckpoint* best = nullptr;
  for (const StoredCheckpoint& each : own) {
    if (score_of(each) != nullptr && score_of(each)->compares_with(like)) best = &each;
  }
  return best;
}

BestScore::BestScore(const State& state, std::string metric,
                     const std::optional<std::string>& evaluator, BestMode mode)
    : metric_(std::move(metric)),
      evaluator_(evaluator_of(state, metric_, evaluator, "best_")),
      lower_is_better_(lower_is_better(mode, metric_)),
      measure_{.metric = evaluator_ + "/" + metric_} {}

BestScore::BestScore(const State& state, const Judge& judge)
    : judge_(&judge),
      metric_(judge.criterion().metric),
      lower_is_better_(judge.criterion().lower_is_better),
      measure_{.metric = metric_} {
  if (metric_ == kTrainingLoss) return;
  evaluator_ = evaluator_of(state, metric_, judge.criterion().evaluator, "");
  measure_.metric = evaluator_ + "/" + metric_;
}

void BestScore::save_state(SavedState& saved) const {
  if (best_batch_ == kNone) return;
  saved.values = {{"metric", best_.metric},
                  {"basis", best_.basis},
                  {"value", best_.value},
                  {"batch", best_batch_}};
}

void BestScore::load_state(const SavedState& saved) {
  best_ = {saved.values.at("metric"), saved.values.at("basis"), saved.values.at("value")};
  best_batch_ = saved.values.at("batch");
}

void BestScore::recover(const CheckpointFolder& folder, const SaverContext& context,
                        std::int64_t now) {
  measure_.basis = (lower_is_better_ ? "min " : "max ") +
                   (evaluator_.empty() ? "" : context.evaluator_data.at(evaluator_));
  // A best that was loaded counts if this saver has been saving, even if a later one has displaced
  // it since. One on the disk may be newer than what another saver's checkpoint knew.
  const bool has_saved = !folder.own_until(std::numeric_limits<std::int64_t>::max()).empty();
  if (!has_saved || best_batch_ > now || !best_.compares_with(measure_)) best_batch_ = kNone;

  const std::vector<StoredCheckpoint> own = folder.own_until(now);
  const StoredCheckpoint* const stored = best_of(own, measure_);
  if (stored == nullptr || stored->batch <= best_batch_) return;
  best_ = *score_of(*stored);
  best_batch_ = stored->batch;
}

std::optional<double> BestScore::reading(const State& state) const {
  if (evaluator_.empty()) return judge_->reading_at(state.timestamp().batch);
  const auto latest = state.evaluations().find(evaluator_);
  if (latest == state.evaluations().end() || latest->second.batch != state.timestamp().batch) {
    return {};
  }
  const auto metric = latest->second.metrics.find(metric_);
  return metric != latest->second.metrics.end() ? std::optional(metric->second) : std::nullopt;
}

void BestScore::update(const State& state) {
  const double value = reading(state).value_or(NAN);
  if (!std::isfinite(value)) return;
  if (best_batch_ != kNone && (lower_is_better_ ? value >= best_.value : value <= best_.value)) {
    return;
  }
  best_ = {measure_.metric, measure_.basis, value};
  best_batch_ = state.timestamp().batch;
}

std::optional<Score> BestScore::at(std::int64_t batch) const {
  return batch == best_batch_ ? std::optional(best_) : std::nullopt;
}

}  // namespace tactus::detail
