#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "tactus/config/options.h"
#include "tactus/train/interval.h"
#include "tactus/train/metric_watcher.h"

namespace tactus {

/// Whether a lower or a higher value of a metric is better. Auto goes by its name.
enum class BestMode : std::uint8_t { Auto, Min, Max };

namespace detail {

inline constexpr const char* kBestModeHelp =
    "Which way is better. `auto` is `min` if the metric's name has \"loss\", \"error\", "
    "\"perplexity\" or \"bits_per_\" in it, or the word \"mse\", \"rmse\" or \"mae\".";

inline constexpr std::string_view kTrainingLoss = "train_loss";

bool lower_is_better(BestMode mode, const std::string& metric);

/// The evaluator's name, by default the first's. It is an InputError if the run has no such
/// evaluator or metric. `key_prefix` begins the names of those two keys.
std::string evaluator_of(const State& state, const std::string& metric,
                         const std::optional<std::string>& evaluator,
                         const std::string& key_prefix);

/// A metric that a stopper follows: one of an evaluator's, or the training loss.
class WatchedMetric {
 public:
  template <class Options>
  explicit WatchedMetric(const Options& options)
      : metric_(options.metric),
        evaluator_(options.evaluator),
        lower_is_better_(lower_is_better(options.mode, metric_)),
        interval_(options.interval) {}

  template <class Options>
  static void declare(Options& fields, OptionSet& options) {
    options.add("metric", fields.metric, "A metric of the evaluator, or `train_loss`.");
    options.add("evaluator", fields.evaluator, "Whose metric counts.").by_default("the first");
    options.add_choice("mode", fields.mode, {"auto", "min", "max"}, kBestModeHelp);
    options.add("interval", fields.interval, "For `train_loss`: the span to take its mean over.")
        .above(0);
    options.review({"evaluator", "metric"}, [&fields](Review& review) {
      if (fields.evaluator && fields.metric == kTrainingLoss) {
        review.fail("evaluator", "the training loss has none");
      }
    });
  }

  /// Needs every event. It returns each new reading, but none from Trainer::eval().
  std::optional<double> follow(Event event, const State& state);
  /// By how much `value` is better than `other`.
  double gain(double value, double other) const {
    return lower_is_better_ ? other - value : value - other;
  }
  /// Whether the readings from before a load still count, which they do not on other data.
  bool has_history(const State& state) const;
  /// Such as `loss of "eval"`, from INIT on.
  std::string description() const;

  /// None for the training loss.
  std::optional<MetricWatcher::Watched> watched() const {
    return is_training_loss() ? std::nullopt
                              : std::optional<MetricWatcher::Watched>({metric_, evaluator_});
  }

  void save(nlohmann::json& values) const;
  /// False if those are the values of another metric.
  bool load(const nlohmann::json& values);

 private:
  bool is_training_loss() const { return metric_ == kTrainingLoss; }
  std::optional<double> mean_training_loss(const State& state);

  std::string metric_;
  std::optional<std::string> evaluator_;
  bool lower_is_better_;
  Interval interval_;
  bool standalone_ = false;
  double loss_sum_ = 0;
  double loss_count_ = 0;
};

}  // namespace detail
}  // namespace tactus
