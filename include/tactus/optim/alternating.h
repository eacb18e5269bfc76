#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/optim/adam.h"

namespace tactus {

/// One of the optimizers of an AlternatingOptimizer, and the parameters that it trains.
struct Turn {
  /// What Batch::turn is in its batches. Its loss is logged as "loss/NAME".
  std::string name;
  /// Patterns of the names of the parameters that it trains. Turns may share some.
  std::vector<std::string> match;
  std::shared_ptr<Optimizer> optimizer;
  /// How many batches in a row it has.
  std::int64_t batches = 1;
};

/// A recipe's turns, each of which has an AdamW.
struct AlternatingOptions {
  /// One turn of a recipe, with the options of its AdamW.
  struct AdamWTurn {
    std::string name;
    std::vector<std::string> match;
    std::int64_t batches = 1;
    AdamWOptions adamw;

    void declare(OptionSet& options);
  };

  std::vector<AdamWTurn> turns;
  /// If it is set, it takes the place of each turn's.
  std::optional<StatePrecision> state_precision;

  void declare(OptionSet& options);
};

/// Optimizers that take turns in the order given, as a discriminator's and a generator's do. Each
/// batch is one turn's, and only that turn's parameters get gradients and are updated.
class AlternatingOptimizer final : public Optimizer {
 public:
  using Options = AlternatingOptions;

  explicit AlternatingOptimizer(std::vector<Turn> turns);
  explicit AlternatingOptimizer(const Options& options);

  const std::vector<Turn>& turns() const { return turns_; }
  /// Of the batch that follows this many.
  const Turn& turn_after(std::int64_t batches) const { return turns_[place_after(batches)]; }
  /// Makes that the turn which steps, and whose rate is reported. The Trainer calls it.
  void begin_turn_after(std::int64_t batches) { current_ = place_after(batches); }

  /// A pattern that matches no parameter is an InputError.
  void attach(const TensorMap& parameters) override;
  void step(double lr_factor, double gradient_scale) override;
  double learning_rate() const override { return current().learning_rate(); }
  void set_norms(const std::set<std::string>& parameters) override;
  std::vector<OptimizerGroup> describe_groups() const override;

  /// What a turn's optimizer calls "PARAMETER.KIND" is "PARAMETER.TURN/KIND".
  TensorMap state() const override;
  bool can_load_state() const override { return true; }
  void load_state(const TensorMap& stored) override;

  bool can_step_on_device() const override;
  void step_on_device(double lr_factor, const at::Tensor& gradient_scale,
                      const at::Tensor& skip) override;
  bool can_update_parts() const override;
  void set_partition(const detail::Partition& partition) override;
  bool can_update_bf16() const override;
  void set_rounding_key(RandomKey key) override;

 private:
  std::size_t place_after(std::int64_t batches) const;
  Optimizer& current() const { return *turns_[current_].optimizer; }
  TensorMap parameters_of(const Turn& turn) const;

  std::vector<Turn> turns_;
  std::size_t current_ = 0;
  TensorMap parameters_;
};

namespace detail {

/// None unless it is an AlternatingOptimizer.
std::vector<std::string> turn_names(const Optimizer& optimizer);
/// What a turn's loss is reported as.
inline std::string loss_of_turn(const std::string& turn) { return "loss/" + turn; }

}  // namespace detail
}  // namespace tactus
