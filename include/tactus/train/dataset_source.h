#pragma once

#include <memory>

#include "tactus/data/batch_source.h"

namespace tactus {

struct TrainerSetup;

namespace detail {
struct Sampler;
}

/// A BatchSource that makes its batches out of those of the setup's `train_data`, as a policy makes
/// rollouts out of prompts. The data's size, order and epochs are as in any run, and the place in
/// it is the clock's count of samples. So the last step that it makes of some rows must give their
/// number as `counted_samples`, and any earlier one 0.
class DatasetSource : public BatchSource {
 public:
  /// The Trainer calls it first of all.
  void attach(const TrainerSetup& setup);
  /// Called after INIT. It throws an InputError for a setup that it does not suit.
  virtual void start(const TrainerSetup& /*setup*/, const State& /*state*/) {}

  /// How many steps it makes of each batch of the data.
  virtual std::int64_t steps_per_batch() const { return 1; }
  /// For `tactus check`: a batch as large as any that it could make of these rows.
  virtual Batch largest_batch_of(const Batch& rows) const { return rows; }

  std::optional<std::int64_t> batches_per_epoch() const final;
  std::string fingerprint() const override;

 protected:
  /// The next batch of the data, whole and the same in every process.
  SourcedBatch next_rows(const BatchRequest& request, const State& state) const;

 private:
  const detail::Sampler& sampler() const;

  std::shared_ptr<const detail::Sampler> sampler_;
};

}  // namespace tactus
