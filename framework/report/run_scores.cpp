#include "report/run_scores.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/metric_direction.h"
#include "core/shown_figures.h"
#include "report/metrics_file.h"

namespace tactus::detail {
namespace {

// One step's loss says more about its batch than about the model.
constexpr std::size_t kLossWindow = 20;

double number_in(const nlohmann::json& value) {
  return value.is_number() ? value.get<double>() : MetricReading().value;
}

std::vector<const Value*> enabled_callbacks(const Value& recipe) {
  std::vector<const Value*> enabled;
  const Value* const callbacks = recipe.find("callbacks");
  if (callbacks == nullptr) return enabled;
  for (const Value& callback : callbacks->items) {
    const Value* const flag = callback.find("enabled");
    if (flag == nullptr || flag->as<bool>() == nullptr || *flag->as<bool>()) {
      enabled.push_back(&callback);
    }
  }
  return enabled;
}

}  // namespace

void MetricSummary::add(const MetricReading& reading) {
  last = reading;
  if (std::isnan(reading.value)) return;
  if (std::isnan(least.value) || reading.value < least.value) least = reading;
  if (std::isnan(greatest.value) || reading.value > greatest.value) greatest = reading;
}

void RunScores::add(const nlohmann::json& line) {
  const auto& kind = line.at("kind").get_ref<const std::string&>();
  if (kind == "train") {
    batch_ = line.at("batch");
    if (recent_losses_.size() == kLossWindow) recent_losses_.pop_front();
    recent_losses_.push_back(number_in(line.at("loss")));
    if (recent_losses_.size() == kLossWindow) train_loss_.add({recent_loss(), batch_});
  } else if (kind == "eval" && !recent_losses_.empty()) {
    for (const auto& [key, value] : line.items()) {
      if ((!value.is_number() && !value.is_null()) || is_coordinate(key)) continue;
      if (is_standard_error(key, line)) continue;
      const double error = number_in(line.value(key + kStandardErrorEnding, nlohmann::json()));
      evaluated_[{line.at("evaluator"), key}].add({number_in(value), line.at("batch"), error});
    }
  }
}

double RunScores::recent_loss() const {
  double sum = 0;
  double count = 0;
  for (const double loss : recent_losses_) {
    if (std::isnan(loss)) continue;
    sum += loss;
    ++count;
  }
  return count > 0 ? sum / count : MetricReading().value;
}

std::map<MetricName, MetricSummary> RunScores::summaries() const {
  std::map<MetricName, MetricSummary> all = evaluated_;
  if (recent_losses_.empty()) return all;
  MetricSummary& train_loss = all[{"", kTrainLoss}] = train_loss_;
  train_loss.add({recent_loss(), batch_});
  return all;
}

std::optional<MetricName> best_metric_of(const Value& recipe) {
  for (const Value* const callback : enabled_callbacks(recipe)) {
    MetricName name{callback->text_at("best_evaluator"), callback->text_at("best_metric")};
    if (!name.metric.empty()) return name;
  }
  return {};
}

bool lower_is_better_in(const Value& recipe, const std::string& metric) {
  for (const std::string prefix : {"best_", ""}) {
    for (const Value* const callback : enabled_callbacks(recipe)) {
      if (callback->text_at(prefix + "metric") != metric) continue;
      const std::string mode = callback->text_at(prefix + "mode");
      if (mode == "min" || mode == "max") return mode == "min";
    }
  }
  return lower_is_better(metric);
}

}  // namespace tactus::detail
