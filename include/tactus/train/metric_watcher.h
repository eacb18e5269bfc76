#pragma once

#include <optional>
#include <string>

namespace tactus::detail {

/// A callback that waits for an evaluator's metric, so that a recipe which never computes that can
/// be refused.
class MetricWatcher {
 public:
  struct Watched {
    std::string metric;
    /// By default the first.
    std::optional<std::string> evaluator;
  };

  virtual ~MetricWatcher() = default;
  virtual std::optional<Watched> watched() const = 0;
};

}  // namespace tactus::detail
