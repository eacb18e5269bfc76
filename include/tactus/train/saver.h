#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tactus/train/callback.h"

namespace tactus::detail {

struct Snapshot;

/// A moment at which the run can be saved.
struct SavePoint {
  /// A *_CHECKPOINT event, FIT_END just before it is emitted, or an *_END whose evaluation a
  /// signal cut short.
  Event event;
  /// A callback or a signal asked for a save.
  bool requested = false;
  /// The run was just loaded from this very point, which a kill may have kept from other savers.
  bool resumed = false;
  std::function<Snapshot(bool weights_only)> capture;
};

struct SaverContext {
  std::string run_id;
  /// A checkpoint that must not be deleted.
  std::filesystem::path pinned;
  /// The fingerprint of each evaluator's data.
  std::map<std::string, std::string> evaluator_data;
  /// For Manifest::best_by.
  std::string best_by;
};

/// A callback that judges the model as it trains, so that the run must keep the best one.
class Judge {
 public:
  struct Criterion {
    /// An evaluator's metric, or `train_loss`.
    std::string metric;
    std::optional<std::string> evaluator;
    bool lower_is_better = true;
  };

  virtual ~Judge() = default;
  virtual Criterion criterion() const = 0;
  /// The value that it took after this batch, if it took one.
  virtual std::optional<double> reading_at(std::int64_t batch) const = 0;
};

/// A callback that the Trainer turns to after all others, when their state is final.
class Saver : public Callback {
 public:
  /// The subfolder of the run that it alone writes to.
  virtual std::string folder() const = 0;
  /// How often it saves, or 0 if that is by no span of time.
  virtual Time period() const { return 0; }
  /// Whether it has been told of a metric of its own to keep the best by.
  virtual bool has_criterion() const { return false; }
  /// Before INIT, asks it to keep the best by a judge's.
  virtual void follow(const Judge& /*judge*/) {}
  /// The Score::metric of which it keeps the best, from INIT on. Empty if there is none.
  virtual std::string best_by() const { return {}; }
  /// Training begins or has been rolled back.
  virtual void open(const State& state, const SaverContext& context) = 0;
  virtual void offer(const State& state, const SavePoint& point) = 0;
  /// Returns when all that it has begun to write is safe, or throws if that failed.
  virtual void wait() = 0;
  /// The checkpoint that offer() or wait() has found complete, once.
  virtual std::optional<WrittenCheckpoint> take_written() { return {}; }
};

}  // namespace tactus::detail
