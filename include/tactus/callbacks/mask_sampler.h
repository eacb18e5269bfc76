#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/data/batch.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"
#include "tactus/train/text_predictor.h"

namespace tactus {

/// The options of MaskSampler.
struct MaskSamplerOptions {
  std::vector<std::string> texts;
  Interval interval = "0.1dur";
  std::int64_t top = 3;

  void declare(OptionSet& options);
};

/// Writes to the log how the model fills in the masks of a few texts as it learns.
class MaskSampler final : public Callback {
 public:
  using Options = MaskSamplerOptions;

  explicit MaskSampler(const Options& options) : options_(validated(options)) {}

 private:
  void init(const State& state, Control& control) override;
  void batch_end(const State& state, Control& control) override;

  Options options_;
  std::vector<TextPredictor::Input> inputs_;
  Batch batch_;
};

}  // namespace tactus
