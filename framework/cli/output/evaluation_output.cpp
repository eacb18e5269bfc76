#include "cli/output/evaluation_output.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>

#include "core/counted.h"
#include "core/json.h"
#include "core/printable.h"
#include "core/shown_figures.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

void print_aligned(const LoggedTable& table) {
  std::vector<std::vector<std::string>> lines = table.rows;
  lines.insert(lines.begin(), table.columns);
  std::vector<std::size_t> widths(table.columns.size());
  for (std::vector<std::string>& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      cells[i] = on_one_line(cells[i]);
      widths[i] = std::max(widths[i], characters_in(cells[i]));
    }
  }
  std::cout << '\n';
  for (const std::vector<std::string>& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string gap(widths[i] - characters_in(cells[i]), ' ');
      std::cout << "  " << (i == 0 ? cells[i] + gap : gap + cells[i]);
    }
    std::cout << '\n';
  }
}

// Such as the AUROC of rows that are all of one class.
std::string score_or_undefined(double value) {
  return std::isnan(value) ? "undefined" : std::format("{:.4f}", value);
}

// "f1/positive" beside "f1" is that figure for one class.
bool is_of_one_class(const std::string& name, const Evaluation& evaluation) {
  const std::size_t slash = name.find('/');
  return slash != std::string::npos && evaluation.metrics.contains(name.substr(0, slash));
}

// One table for the figures that have the same classes.
void print_by_class(const Evaluation& evaluation) {
  std::map<std::string, std::vector<std::string>> classes_of_figure;
  for (const auto& [name, value] : evaluation.metrics) {
    if (!is_of_one_class(name, evaluation)) continue;
    classes_of_figure[name.substr(0, name.find('/'))].push_back(name.substr(name.find('/') + 1));
  }
  std::map<std::vector<std::string>, LoggedTable> tables;
  for (const auto& [figure, classes] : classes_of_figure) {
    LoggedTable& table = tables[classes];
    if (table.columns.empty()) {
      table.columns = {""};
      for (const std::string& name : classes) table.rows.push_back({name});
    }
    table.columns.push_back(figure);
    for (std::vector<std::string>& row : table.rows) {
      row.push_back(score_or_undefined(evaluation.metrics.at(figure + "/" + row[0])));
    }
  }
  for (const auto& [classes, table] : tables) print_aligned(table);
}

void print_figures(const std::string& name, const Evaluation& evaluation) {
  std::map<std::string, double> figures = evaluation.metrics;
  spell_out_accuracy(figures);
  const auto print = [&](const std::string& metric) {
    std::cout << std::format("  {:<21} {}", metric, score_or_undefined(figures.at(metric)));
    const auto error = evaluation.standard_errors.find(metric);
    if (error != evaluation.standard_errors.end()) {
      std::cout << std::format(" ± {:.4f}", error->second);
    }
    std::cout << '\n';
  };
  if (figures.contains("loss")) {
    std::cout << std::format("Held-out results of \"{}\", on {}:\n", name,
                             counted(evaluation.count, "sample"));
    print("loss");
  } else {
    std::cout << std::format("Scores of \"{}\", on {}:\n", name, counted(evaluation.count, "row"));
  }
  for (const auto& [metric, value] : figures) {
    if (metric != "loss" && !is_of_one_class(metric, evaluation)) print(metric);
  }
}

}  // namespace

std::optional<std::string> problem_with_losses(
    const std::map<std::string, Evaluation>& evaluations) {
  for (const auto& [name, evaluation] : evaluations) {
    const auto loss = evaluation.metrics.find("loss");
    if (loss == evaluation.metrics.end()) {
      const auto is_finite = [](const auto& score) { return std::isfinite(score.second); };
      if (std::ranges::any_of(evaluation.metrics, is_finite)) continue;
      return std::format("\"{}\" has no finite score: the model has diverged", name);
    }
    if (std::isfinite(loss->second)) continue;
    return std::format(
        "\"{}\" has no finite loss: the model has diverged, or the data has nothing to predict",
        name);
  }
  return {};
}

void print_evaluations(const std::map<std::string, Evaluation>& evaluations) {
  constexpr std::size_t kMostColumns = 21;
  for (const auto& [name, evaluation] : evaluations) {
    print_figures(name, evaluation);
    print_by_class(evaluation);
    for (const auto& [title, table] : evaluation.tables) {
      if (table.columns.size() <= kMostColumns) print_aligned(table);
    }
  }
}

void print_evaluations_as_json(const std::map<std::string, Evaluation>& evaluations) {
  for (const auto& [name, evaluation] : evaluations) {
    nlohmann::json line = evaluation.metrics;
    line["evaluator"] = name;
    line["count"] = evaluation.count;
    for (const auto& [score, error] : evaluation.standard_errors) {
      line[score + kStandardErrorEnding] = error;
    }
    for (const auto& [title, table] : evaluation.tables) {
      line[title] = {{"columns", table.columns}, {"rows", table.rows}};
    }
    std::cout << json_line(line) << '\n';
  }
}

}  // namespace tactus::detail
