#pragma once

#include <functional>
#include <vector>

#include "train/engine/run_context.h"
#include "train/step/microbatching.h"

namespace tactus::detail {

/// Passes over data without training, in batches no larger than a step's microbatches.
class Inference {
 public:
  Inference(RunContext& run, const Microbatching& microbatching)
      : run_(run), microbatching_(microbatching) {}

  /// The evaluators whose interval fires at this event, and which have not scored this batch yet.
  std::vector<const Evaluator*> due_at(Event event) const;
  /// Runs evaluators, with their events. `abandon` is asked between batches; if it says yes, this
  /// returns false and leaves the rest undone.
  bool evaluate(const std::vector<const Evaluator*>& evaluators,
                const std::function<bool()>& abandon);
  /// Runs all of them, and leaves the results that training goes by as they were.
  std::map<std::string, Evaluation> evaluate_standalone(const std::function<bool()>& abandon = [] {
    return false;
  });
  void predict(std::shared_ptr<const Dataset> data, const Trainer::PredictionHandler& handle);

 private:
  /// The loss and the metrics, with the events from EVAL_START on.
  std::optional<Evaluation> run_metrics(const Evaluator& evaluator,
                                        const std::function<bool()>& abandon);
  bool run_evaluator(const Evaluator& evaluator, const std::function<bool()>& abandon);

  RunContext& run_;
  const Microbatching& microbatching_;
};

}  // namespace tactus::detail
