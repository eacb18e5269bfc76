#pragma once

#include <cstdint>
#include <optional>

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of SeqLengthWarmup.
struct SeqLengthWarmupOptions {
  Time duration = "0.3dur";
  std::int64_t min_length = 8;
  /// Required in C++.
  std::optional<std::int64_t> max_length;
  std::int64_t step = 8;

  void declare(OptionSet& options);
};

/// Cuts the samples short at first, and lets them grow in steps to their full length.
class SeqLengthWarmup final : public BatchShaper {
 public:
  using Options = SeqLengthWarmupOptions;

  explicit SeqLengthWarmup(const Options& options) : options_(validated(options)) {}

  void shape(const Progress& progress, BatchShape& shape) const override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"the sequence length"}; }

 private:
  Options options_;
};

}  // namespace tactus
