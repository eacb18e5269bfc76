#pragma once

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of BatchSizeWarmup.
struct BatchSizeWarmupOptions {
  Time duration = "0.3dur";
  double initial_share = 0.25;

  void declare(OptionSet& options);
};

/// Begins with small batches, which grow steadily to `train.batch_size`.
class BatchSizeWarmup final : public BatchShaper {
 public:
  using Options = BatchSizeWarmupOptions;

  explicit BatchSizeWarmup(const Options& options = {}) : options_(validated(options)) {}

  void shape(const Progress& progress, BatchShape& shape) const override;
  std::vector<std::string> claims() const override { return {"the batch size"}; }

 private:
  Options options_;
};

}  // namespace tactus
