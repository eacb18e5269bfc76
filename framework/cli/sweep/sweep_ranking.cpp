#include "cli/sweep/sweep_ranking.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <set>
#include <tuple>

#include "checkpoint/run_folder.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/printable.h"
#include "core/strings.h"
#include "report/metrics_file.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

using TableRow = std::vector<std::string>;

constexpr double kNoScore = std::numeric_limits<double>::quiet_NaN();

std::map<MetricName, MetricSummary> metrics_of_run(const SweepRun& run,
                                                   std::optional<std::int64_t> last_batch = {}) {
  if (!run.is_finished) return {};
  RunScores scores;
  try {
    read_metrics(run.dir, [&](const nlohmann::json& line) {
      if (!last_batch || line.at("batch") <= *last_batch) scores.add(line);
    });
  } catch (const InputError& error) {
    log::warning("{}; the run is not ranked", error.what());
    return {};
  }
  return scores.summaries();
}

nlohmann::json value_as_json(const Value& value) {
  if (const auto* const flag = value.as<bool>()) return *flag;
  if (const auto* const integer = value.as<std::int64_t>()) return *integer;
  if (const auto* const number = value.as<double>()) return *number;
  if (const auto* const text = value.as<std::string>()) return *text;
  nlohmann::json items = value.is_list() ? nlohmann::json::array() : nlohmann::json::object();
  for (const Value& item : value.items) {
    (value.is_list() ? items[items.size()] : items[item.key]) = value_as_json(item);
  }
  return items;
}

nlohmann::json settings_as_json(const std::vector<GridSetting>& settings) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [key, value] : settings) {
    object[key] = value.empty() ? nlohmann::json() : value_as_json(parse_flag_value(value, {}));
  }
  return object;
}

std::string score_text(double score) {
  if (std::isnan(score)) return "-";
  const double size = std::abs(score);
  return size == 0 || (size >= 1e-3 && size < 1e6) ? std::format("{:.4f}", score)
                                                   : std::format("{:.3e}", score);
}

void print_aligned(const std::vector<TableRow>& rows) {
  const auto width_of = [](const std::string& cell) {
    return std::ranges::count_if(cell, starts_character);
  };
  std::vector<std::ptrdiff_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      std::cout << row[i] << std::string(widths[i] - width_of(row[i]) + 2, ' ');
    }
    std::cout << row.back() << '\n';
  }
}

}  // namespace

SweepRanking::SweepRanking(const SweepPlan& plan) {
  for (const SweepRun& run : plan.runs) {
    const std::vector<GridSetting> settings = run.point.without_seed();
    const auto found = std::ranges::find(groups_, settings, &Group::settings);
    Group& group = found != groups_.end() ? *found : groups_.emplace_back(Group{settings});
    Result& result = group.results.emplace_back(Result{&run, metrics_of_run(run)});
    const auto best = result.metrics.empty() ? std::nullopt : RunFolder(run.dir).best();
    if (best) result.until_best = metrics_of_run(run, best->batch);
  }
}

std::vector<MetricName> SweepRanking::metric_names() const {
  std::set<MetricName> names;
  for (const Group& group : groups_) {
    for (const Result& result : group.results) {
      for (const auto& [name, summary] : result.metrics) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

void SweepRanking::Group::average(const Objective& objective) {
  std::vector<double> scores;
  for (Result& result : results) {
    const bool is_at_best = objective.follows_checkpoint && !result.until_best.empty();
    const auto& metrics = is_at_best ? result.until_best : result.metrics;
    const auto found = metrics.find(objective.name);
    const MetricSummary summary = found != metrics.end() ? found->second : MetricSummary();
    result.score =
        (objective.takes_best ? summary.best(objective.lower_is_better) : summary.last).value;
    if (!std::isnan(result.score)) scores.push_back(result.score);
  }
  count = scores.size();
  double sum = 0;
  for (const double score : scores) sum += score;
  mean = count > 0 ? sum / static_cast<double>(count) : kNoScore;
  double squares = 0;
  for (const double score : scores) squares += (score - mean) * (score - mean);
  deviation = count > 1 ? std::sqrt(squares / static_cast<double>(count - 1)) : kNoScore;
}

void SweepRanking::rank(const Objective& objective) {
  objective_ = objective;
  for (Group& group : groups_) group.average(objective);
  // The seeds that survived would flatter a setting that fails with others.
  std::ranges::stable_sort(groups_, {}, [&](const Group& group) {
    const double sign = objective.lower_is_better ? 1 : -1;
    return std::tuple(group.count == 0, group.count < group.results.size(),
                      group.count == 0 ? 0 : sign * group.mean);
  });
}

void SweepRanking::print_table() const {
  const char* reading = objective_.takes_best ? "best" : "last";
  const auto keeps_best = [](const Group& group) {
    return std::ranges::any_of(group.results,
                               [](const auto& each) { return !each.until_best.empty(); });
  };
  if (objective_.follows_checkpoint && std::ranges::any_of(groups_, keeps_best)) {
    reading = "model's";
  }
  std::cout << std::format("Ranked by each run's {} {}; {} is better.\n", reading,
                           objective_.name.to_string(),
                           objective_.lower_is_better ? "lower" : "higher");
  std::vector<TableRow> rows = {{"rank"}};
  for (const GridSetting& setting : groups_.front().settings) rows[0].push_back(setting.key);
  rows[0].insert(rows[0].end(), {"mean", "std", "runs"});
  for (const Group& group : groups_) {
    TableRow row = {group.count > 0 ? std::to_string(rows.size()) : "-"};
    for (const auto& [key, value] : group.settings) {
      row.push_back(value.empty() ? "(removed)" : on_one_line(printable(value)));
    }
    row.insert(row.end(), {score_text(group.mean), score_text(group.deviation),
                           group.count == group.results.size()
                               ? std::to_string(group.count)
                               : std::format("{} of {}", group.count, group.results.size())});
    rows.push_back(std::move(row));
  }
  print_aligned(rows);
}

void SweepRanking::print_json() const {
  for (std::size_t place = 0; place < groups_.size(); ++place) {
    const Group& group = groups_[place];
    for (const auto& [run, metrics, until_best, score] : group.results) {
      nlohmann::json line = {
          {"dir", run->dir.string()},
          {"settings", settings_as_json(run->point.settings)},
          {"status", run->is_finished ? "finished" : "failed"},
          {"metric", objective_.name.to_string()},
          {"score", score},
          {"last", nlohmann::json::object()},
          {"rank", group.count > 0 ? nlohmann::json(place + 1) : nlohmann::json()},
          {"mean", group.mean},
          {"std", group.deviation},
          {"count", group.count}};
      for (const auto& [name, summary] : metrics) {
        line["last"][name.to_string()] = summary.last.value;
      }
      std::cout << json_line(line) << '\n';
    }
  }
}

}  // namespace tactus::detail
