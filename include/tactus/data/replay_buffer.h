#pragma once

#include <condition_variable>
#include <mutex>

#include "tactus/config/options.h"
#include "tactus/data/batch_source.h"

namespace tactus {

/// The options of ReplayBuffer.
struct ReplayBufferOptions {
  std::int64_t capacity = 100'000;
  std::int64_t min_size = 1;
  Time wait = "0s";

  void declare(OptionSet& options);
};

/// The newest samples of a run that makes its own data, from which each batch is drawn uniformly.
/// Add to it from collect(), from a callback, between two calls of fit() or from another thread.
///
/// Each process has a buffer of its own, which checkpoints carry as that rank's state. So a
/// subclass is free to use save_state() and load_state().
class ReplayBuffer : public BatchSource {
 public:
  using Options = ReplayBufferOptions;

  explicit ReplayBuffer(const Options& options = {});

  /// Copies in one sample for each row of the tensors, whose names, types and other sizes must be
  /// those of the first call. Once the buffer is full, each takes the place of the oldest.
  void add(const TensorMap& samples);
  /// Ends the run before its next batch.
  void finish();
  /// Takes that back, for a run that Trainer::reopen() carries on.
  void reopen();
  std::int64_t size() const;
  /// Since the run began.
  std::int64_t added() const;

  std::optional<SourcedBatch> next(const BatchRequest& request, const State& state,
                                   Control& control) final;
  void save_rank_state(SavedState& saved) const override;
  void load_rank_state(const SavedState& saved) override;

 protected:
  /// Called before each batch is drawn, and again for as long as it adds samples and the buffer has
  /// fewer than `min_size`. `key` is new for each call and each process.
  virtual void collect(RandomKey /*key*/, const State& /*state*/, Control& /*control*/) {}

 private:
  std::int64_t held() const { return std::min(added_, options_.capacity); }
  bool is_finished() const;
  void check_fits(const TensorMap& samples) const;
  void make_room(const TensorMap& samples, std::int64_t rows);

  Options options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  /// Sample number n is in row n % capacity. The rows grow in number as they are needed.
  TensorMap rows_;
  std::int64_t added_ = 0;
  bool is_finished_ = false;
};

}  // namespace tactus
