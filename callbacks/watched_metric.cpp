#include "tactus/callbacks/watched_metric.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/metric_direction.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

void check_known(std::string_view key, const std::string& name,
                 const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  throw InputError(std::format("{}: the run has no \"{}\"{}", key, name, suggestion(name, known)));
}

}  // namespace

bool lower_is_better(BestMode mode, const std::string& metric) {
  if (mode != BestMode::Auto) return mode == BestMode::Min;
  return lower_is_better(metric);
}

std::string evaluator_of(const State& state, const std::string& metric,
                         const std::optional<std::string>& evaluator,
                         const std::string& key_prefix) {
  const std::vector<std::string>& evaluators = state.evaluator_names();
  if (evaluators.empty()) throw InputError(key_prefix + "metric needs data to evaluate on");
  std::string name = evaluator.value_or(evaluators.front());
  check_known(key_prefix + "evaluator", name, evaluators);
  const auto reports_it = [&](const std::string& each) {
    return std::ranges::count(state.metric_names(each), metric) > 0;
  };
  if (const auto other = std::ranges::find_if(evaluators, reports_it);
      other != evaluators.end() && !reports_it(name)) {
    throw InputError(
        std::format(R"({0}metric: the evaluator "{1}" has no "{2}"; set {0}evaluator = "{3}")",
                    key_prefix, name, metric, *other));
  }
  check_known(key_prefix + "metric", metric, state.metric_names(name));
  return name;
}

std::optional<double> WatchedMetric::follow(Event event, const State& state) {
  if (is_training_loss()) {
    return event == Event::BATCH_END ? mean_training_loss(state) : std::nullopt;
  }
  if (event == Event::INIT) evaluator_ = evaluator_of(state, metric_, evaluator_, "");
  if (event == Event::EVAL_STANDALONE_START) standalone_ = true;
  if (event == Event::EVAL_STANDALONE_END) standalone_ = false;
  if (event != Event::EVAL_END || standalone_ || state.evaluator() != evaluator_) return {};
  return state.evaluations().at(state.evaluator()).metrics.at(metric_);
}

std::optional<double> WatchedMetric::mean_training_loss(const State& state) {
  if (std::isfinite(state.loss())) {
    loss_sum_ += state.loss();
    ++loss_count_;
  }
  if (loss_count_ == 0 || !interval_.includes_step(state, Event::BATCH_END)) return {};
  return std::exchange(loss_sum_, 0) / std::exchange(loss_count_, 0);
}

bool WatchedMetric::has_history(const State& state) const {
  return is_training_loss() || state.evaluations().contains(evaluator_.value_or(""));
}

std::string WatchedMetric::description() const {
  if (is_training_loss()) return "training loss";
  return std::format("{} of \"{}\"", metric_, evaluator_.value_or(""));
}

void WatchedMetric::save(nlohmann::json& values) const {
  values["watched"] = {description(), lower_is_better_};
  values["loss_sum"] = loss_sum_;
  values["loss_count"] = loss_count_;
}

bool WatchedMetric::load(const nlohmann::json& values) {
  values.at("loss_sum").get_to(loss_sum_);
  values.at("loss_count").get_to(loss_count_);
  return values.at("watched") == nlohmann::json{description(), lower_is_better_};
}

}  // namespace tactus::detail
