#include "report/report.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "checkpoint/history.h"
#include "config/layering.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/shown_figures.h"
#include "core/strings.h"
#include "report/metrics_file.h"
#include "report/plotly.h"
#include "report/run_attachments.h"
#include "report/run_curves.h"
#include "report/run_scores.h"
#include "report_page.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using RecipeKeys = std::map<std::string, std::string>;

RecipeKeys keys_of(const Value& recipe) {
  RecipeKeys keys = flattened(recipe);
  // Each list has a key of its own that names its entries.
  std::erase_if(keys, [](const auto& entry) {
    const auto& [key, value] = entry;
    return key == "run.dir" || key == "run.remote" || key.ends_with(".name") ||
           (key.ends_with(".enabled") && value == "true");
  });
  return keys;
}

// For each key that differs, its value in each run.
json differences_of(const std::vector<RecipeKeys>& recipes) {
  std::map<std::string, std::vector<json>> rows;
  for (std::size_t run = 0; run < recipes.size(); ++run) {
    for (const auto& [key, value] : recipes[run]) {
      rows.try_emplace(key, recipes.size()).first->second[run] = value;
    }
  }
  std::erase_if(rows, [](const auto& row) {
    return std::ranges::count(row.second, row.second.front()) == std::ssize(row.second);
  });
  return rows;
}

// Saves are thinned to what a plot can tell apart.
json marks_of(const fs::path& run) {
  constexpr std::size_t kMostSaves = 200;
  const std::vector<HistoryEntry> history = read_history(run);
  const std::size_t stride = 1 + (history.size() / kMostSaves);
  json marks = json::array();
  for (std::size_t i = 0; i < history.size(); ++i) {
    const auto& [kind, batch, token, seconds] = history[i];
    if (kind == "start" || (kind == "save" && (history.size() - 1 - i) % stride != 0)) continue;
    marks.push_back({{"kind", kind}, {"batch", batch}, {"token", token}, {"seconds", seconds}});
  }
  return marks;
}

json reading_json(const MetricReading& reading) {
  json shown = {{"value", reading.value}, {"batch", reading.batch}};
  if (!std::isnan(reading.standard_error)) shown["standard_error"] = reading.standard_error;
  return shown;
}

json scores_of(const RunScores& scores, const Value& recipe) {
  json list = json::array();
  for (const auto& [name, summary] : scores.summaries()) {
    const bool lower_is_better = lower_is_better_in(recipe, name.metric);
    list.push_back({{"evaluator", name.evaluator},
                    {"metric", name.metric},
                    {"lower_is_better", lower_is_better},
                    {"best", reading_json(summary.best(lower_is_better))},
                    {"last", reading_json(summary.last)}});
  }
  return list;
}

json describe_run(const FoundRun& found, const Value& recipe) {
  RunCurves curves;
  RunScores scores;
  RunAttachments attachments;
  std::set<std::string> of_next_tokens;
  read_metrics(found.path, [&](json line) {
    if (spell_out_accuracy(line)) of_next_tokens.insert(line.value("evaluator", ""));
    curves.add(line);
    scores.add(line);
    attachments.add(line);
  });
  json run = curves.to_json();
  run["name"] = found.name;
  run["marks"] = marks_of(found.path);
  run["scores"] = scores_of(scores, recipe);
  run["attachments"] = attachments.to_json(found.path);
  run["length"] = recipe.text_at("train.max_duration");
  if (std::optional<MetricName> best = best_metric_of(recipe)) {
    const bool was_renamed = best->evaluator.empty() ? !of_next_tokens.empty()
                                                     : of_next_tokens.contains(best->evaluator);
    if (was_renamed && best->metric == "accuracy") best->metric = kNextTokenAccuracy;
    run["best_metric"] = {{"evaluator", best->evaluator}, {"metric", best->metric}};
  }
  return run;
}

// With no "<" in it, no text can end the script element that holds it.
std::string script_text(const json& data) {
  std::string text;
  for (const char c : json_line(data)) {
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return text;
}

void fill_in(std::string& html, std::string_view placeholder, std::string_view text) {
  html.replace(html.find(placeholder), placeholder.size(), text);
}

}  // namespace

ReportPage::ReportPage(fs::path file) : file_(std::move(file)) {
  const std::string extension = to_lower(file_.extension().string());
  if (fs::is_directory(file_) ||
      (fs::exists(file_) && extension != ".html" && extension != ".htm")) {
    throw InputError(file_.string() + " exists and is no HTML page; choose another --output");
  }
  if (plotly_script().empty()) {
    log::warning("the page has no plots, because this build of Tactus was made without plotly.js");
  }
}

void ReportPage::read(const std::vector<FoundRun>& runs) {
  json data = {{"runs", json::array()}};
  std::vector<RecipeKeys> recipes;
  for (const FoundRun& run : runs) {
    const fs::path file = run.path / kRecipeFile;
    const Value recipe = fs::exists(file) ? read_toml(file) : Value();
    data["runs"].push_back(describe_run(run, recipe));
    recipes.push_back(keys_of(recipe));
  }
  data["differences"] = differences_of(recipes);
  data_ = script_text(data);
}

void ReportPage::write(Kind kind) const {
  // The later place first, so that nothing is searched that has been filled in.
  std::string html(kReportPage);
  fill_in(html, "PLOTLY_SCRIPT", plotly_script());
  fill_in(html, "RUN_DATA", data_);
  fill_in(html, "PAGE_KIND", kind == Kind::Live ? "live" : "final");
  fill_in(html, "FRAME_SOURCES", kind == Kind::Live ? "'self' file:" : "'none'");
  if (file_.has_parent_path()) create_folder(file_.parent_path());
  write_file_atomically(file_, html);
}

std::string stamp_of(const std::vector<FoundRun>& runs) {
  std::string stamp;
  for (const FoundRun& run : runs) {
    for (const fs::path& file :
         {run.path / kMetricsFile, run.path / kHistoryFile, run.path / kRecipeFile}) {
      std::error_code absent;
      stamp += std::format("{} {} {}\n", file.string(), fs::file_size(file, absent),
                           fs::last_write_time(file, absent).time_since_epoch().count());
    }
  }
  return stamp;
}

}  // namespace tactus::detail
