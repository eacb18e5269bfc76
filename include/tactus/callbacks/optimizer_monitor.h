#pragma once

#include <cstdint>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"
#include "tactus/train/model.h"

namespace tactus {

/// Whether OptimizerMonitor reports a norm for each layer or for each parameter.
enum class NormsBy : std::uint8_t { Layer, Parameter };

/// The options of OptimizerMonitor.
struct OptimizerMonitorOptions {
  Interval interval = "100ba";
  NormsBy by = NormsBy::Layer;

  void declare(OptionSet& options);
};

/// Logs the L2 norms of one step for each layer: `grad_norm/LAYER` as the optimizer gets it,
/// `update_norm/LAYER`, and `weight_norm/LAYER` after the update.
class OptimizerMonitor final : public Callback {
 public:
  using Options = OptimizerMonitorOptions;

  explicit OptimizerMonitor(const Options& options = {}) : options_(validated(options)) {}

 private:
  void batch_start(const State& state, Control& control) override;
  void after_train_batch(const State& state, Control& control) override;
  void batch_end(const State& state, Control& control) override;

  std::vector<Layer> groups_of(const Model& model) const;

  Options options_;
  /// A copy of the weights, during a step that is measured.
  TensorMap before_;
};

}  // namespace tactus
