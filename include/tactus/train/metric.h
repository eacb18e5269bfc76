#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

struct Batch;

/// A figure gathered over one evaluation.
class Metric {
 public:
  virtual ~Metric() = default;

  /// Before each evaluation.
  virtual void reset() = 0;
  /// `outputs` has the results of the model's forward() and the by-products of its loss().
  virtual void update(const Batch& batch, const TensorMap& outputs) = 0;
  virtual double value() const = 0;

  /// Whether `outputs` should have the model's predictions() too, which may be costly.
  virtual bool needs_predictions() const { return false; }

  /// For several processes: what it has gathered since reset(), such as a sum and a count.
  virtual std::optional<std::vector<double>> partial() const { return {}; }
  /// Adds what partial() gave in one of them.
  virtual void merge(const std::vector<double>& /*partial*/) {}
};

/// By name.
using Metrics = std::map<std::string, std::shared_ptr<Metric>>;

}  // namespace tactus
