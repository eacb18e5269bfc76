#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tactus/callbacks/watched_metric.h"
#include "tactus/checkpoint/checkpoint_folder.h"
#include "tactus/train/saver.h"

namespace tactus::detail {

/// A checkpoint's score, or null if it was not saved as a best.
const Score* score_of(const StoredCheckpoint& checkpoint);
/// The best of a saver's checkpoints by the same measure as `like`, or null.
const StoredCheckpoint* best_of(const std::vector<StoredCheckpoint>& own, const Score& like);

/// Follows one metric for a saver, and remembers its best value so far.
class BestScore {
 public:
  /// Throws an InputError if the run has no such evaluator or metric.
  BestScore(const State& state, std::string metric, const std::optional<std::string>& evaluator,
            BestMode mode);
  /// By the judge's readings, which may be of the training loss.
  BestScore(const State& state, const Judge& judge);

  void save_state(SavedState& saved) const;
  void load_state(const SavedState& saved);
  /// Squares what was loaded with what the saver's folder holds.
  void recover(const CheckpointFolder& folder, const SaverContext& context, std::int64_t now);

  /// Takes in an evaluation of the latest batch, if there is one.
  void update(const State& state);
  /// The best score, if it is that batch's.
  std::optional<Score> at(std::int64_t batch) const;
  /// What is measured. Its value has no meaning.
  const Score& measure() const { return measure_; }

 private:
  static constexpr std::int64_t kNone = -1;

  std::optional<double> reading(const State& state) const;

  const Judge* judge_ = nullptr;
  std::string metric_;
  /// Empty for the training loss.
  std::string evaluator_;
  bool lower_is_better_;
  Score measure_;
  Score best_;
  std::int64_t best_batch_ = kNone;
};

}  // namespace tactus::detail
