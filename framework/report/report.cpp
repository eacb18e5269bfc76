#include "tactus/report/report.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "report_page.h"
#include "tactus/checkpoint/history.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/config/layering.h"
#include "tactus/config/toml.h"
#include "tactus/core/files.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/report/run_curves.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using RecipeKeys = std::map<std::string, std::string>;

RecipeKeys recipe_of(const fs::path& run) {
  if (!fs::exists(run / kRecipeFile)) return {};
  RecipeKeys keys = flattened(read_toml(run / kRecipeFile));
  // Each list has a key of its own that names its entries.
  std::erase_if(keys, [](const auto& entry) {
    const auto& [key, value] = entry;
    return key == "run.dir" || key.ends_with(".name") ||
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

// The folders' own names, or the paths as given if two are alike.
std::vector<std::string> names_of(const std::vector<fs::path>& runs) {
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const fs::path& run : runs) {
    names.push_back(fs::absolute(run / "").lexically_normal().parent_path().filename());
  }
  if (std::set(names.begin(), names.end()).size() == names.size()) return names;
  return {runs.begin(), runs.end()};
}

// With no "<" in it, no text can end the script element that holds it.
std::string script_text(const json& data) {
  std::string text;
  for (const char c : json_line(data)) {
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return text;
}

void check_page_path(const fs::path& page) {
  const std::string extension = to_lower(page.extension().string());
  if (fs::is_directory(page) || (fs::exists(page) && extension != ".html" && extension != ".htm")) {
    throw InputError(page.string() + " exists and is no HTML page; choose another --output");
  }
}

}  // namespace

void write_report(const std::vector<fs::path>& runs, const fs::path& page) {
  check_page_path(page);
  for (const fs::path& run : runs) {
    if (fs::is_regular_file(run / "metrics.jsonl")) continue;
    throw InputError(run.string() + (fs::exists(run)
                                         ? ": expected a run folder, with a metrics.jsonl"
                                         : ": no such folder"));
  }
  json data;
  std::vector<RecipeKeys> recipes;
  const std::vector<std::string> names = names_of(runs);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    json run = read_curves(runs[i] / "metrics.jsonl");
    RecipeKeys& recipe = recipes.emplace_back(recipe_of(runs[i]));
    run["name"] = names[i];
    run["marks"] = marks_of(runs[i]);
    if (recipe.contains("train.max_duration")) run["length"] = recipe["train.max_duration"];
    data["runs"].push_back(std::move(run));
  }
  data["differences"] = differences_of(recipes);

  constexpr std::string_view kPlaceholder = "RUN_DATA";
  std::string html(kReportPage);
  html.replace(html.find(kPlaceholder), kPlaceholder.size(), script_text(data));
  if (page.has_parent_path()) create_folder(page.parent_path());
  write_file_atomically(page, html);
}

}  // namespace tactus::detail
