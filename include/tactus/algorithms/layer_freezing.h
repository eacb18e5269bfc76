#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// The options of LayerFreezing.
struct LayerFreezingOptions {
  Time start = "0.5dur";
  Time end = "0.9dur";
  double level = 1;

  void declare(OptionSet& options);
};

/// Stops training the model's layers one by one, from the input up, and logs how many as
/// `frozen_layers`. The last layer is never frozen.
class LayerFreezing final : public Algorithm {
 public:
  using Options = LayerFreezingOptions;

  explicit LayerFreezing(const Options& options = {}) : options_(validated(options)) {}

  bool matches(Event event, const State& /*state*/) const override {
    return event == Event::BATCH_START;
  }
  void apply(Event event, State& state, Control& control) override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"which layers train"}; }

 private:
  void freeze(const Model& model, std::int64_t count);

  Options options_;
  /// Counted at the first batch, when other algorithms have changed the model.
  std::int64_t layers_ = 0;
  std::int64_t frozen_layers_ = 0;
  /// The parameters that it froze itself, and thaws if the clock goes back.
  std::set<std::string> frozen_;
};

}  // namespace tactus
