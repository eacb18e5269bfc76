#pragma once

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of ProgressiveResizing.
struct ProgressiveResizingOptions {
  double initial_scale = 0.5;
  Time start = "0.5dur";
  Time end = "0.8dur";
  std::string input = "pixel_values";

  void declare(OptionSet& options);
};

/// Trains on small images at first, and lets them grow to their full size. A dataset can make them
/// small itself, which is quicker; it then adds SampleRequest::image_scale to the batch as the
/// per_sample tensor "image_scale".
class ProgressiveResizing final : public Algorithm {
 public:
  using Options = ProgressiveResizingOptions;

  explicit ProgressiveResizing(const Options& options = {}) : options_(validated(options)) {}

  void shape(const Progress& progress, BatchShape& shape) const override;
  bool matches(Event event, const State& state) const override;
  void apply(Event event, State& state, Control& control) override;
  std::vector<std::string> claims() const override { return {"the size of the images"}; }

 private:
  double scale_at(const Progress& progress) const;

  Options options_;
};

}  // namespace tactus
