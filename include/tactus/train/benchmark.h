#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "tactus/data/dataset.h"

namespace tactus {

class Model;

/// How a model did on one row of a Benchmark.
struct RowResult {
  /// A value for each of the benchmark's score_names(), usually 1 for right and 0 for wrong.
  std::map<std::string, double> scores;
  /// These three are for people, in the table of wrong answers.
  std::string asked;
  std::string answered;
  std::string expected;
  /// An object, whose keys are written out with the rest of the row's result.
  nlohmann::json details = nlohmann::json::object();
};

/// A Dataset that scores a model by itself, row by row. An Evaluator whose data is one reports the
/// mean and the standard error of each score, in place of the loss and the model's metrics.
class Benchmark : public Dataset {
 public:
  /// The main one comes first: a row counts as wrong if that is less than 1.
  virtual std::vector<std::string> score_names() const = 0;
  /// Throws an InputError if it cannot score this model. It is asked before any training, when the
  /// model's matrices may have no values yet.
  virtual void check_model(const Model& /*model*/) const {}
  /// The rows in a batch, however many processes there are and whatever size training uses.
  virtual std::int64_t rows_at_once() const { return 32; }

  /// A result for each row. The batch is load()'s with its `indices` and `keys`, on the model's
  /// device, and the model is as Control::infer() has it. Processes take whole batches in turn.
  /// If it throws a BatchAbandoned, in any process, the run is saved before it ends with that
  /// error.
  virtual std::vector<RowResult> score(Model& model, const Batch& batch) const = 0;

  /// By default a batch has no tensors, and score() finds its rows by their `indices`.
  Batch load(std::span<const std::int64_t> indices) const override;
};

}  // namespace tactus
