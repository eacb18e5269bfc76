#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "data/sampler.h"
#include "tactus/train/dataset_source.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// Finds the microbatch with the most tokens among a run's first batches, from their lengths alone.
class LargestMicrobatch {
 public:
  /// The setup must outlive it. It looks at no more than `batches`.
  LargestMicrobatch(const TrainerSetup& setup, std::optional<double> batches);

  struct Question {
    /// Those that share each batch.
    int processes = 1;
    /// Empty for a process's whole share.
    std::optional<std::int64_t> samples;
    std::optional<std::int64_t> max_length;
  };
  struct Answer {
    /// Prepared by the model.
    Batch batch;
    /// Whether some share has more than one microbatch.
    bool is_split = false;
  };
  const Answer& find(const Question& question);

 private:
  Answer search(const Question& question) const;
  Answer made_by(const DatasetSource& source, const Question& question) const;

  const TrainerSetup& setup_;
  std::optional<double> batches_;
  std::map<std::tuple<int, std::int64_t, std::int64_t>, Answer> answers_;
};

}  // namespace tactus::detail
