#include "tactus/config/problems.h"

#include <algorithm>
#include <format>
#include <tuple>
#include <utility>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

void Problems::add(const Location& where, std::string message) {
  problems_.push_back({where, std::move(message)});
}

void Problems::throw_if_any() const {
  if (problems_.empty()) return;
  std::vector<Problem> sorted = problems_;
  std::ranges::stable_sort(sorted, {}, [](const Problem& problem) {
    return std::tie(problem.where.source, problem.where.line, problem.where.column);
  });
  std::vector<std::string> lines;
  lines.reserve(sorted.size());
  for (const auto& [where, message] : sorted) {
    lines.push_back(where.source.empty() ? message : where.to_string() + ": " + message);
  }
  // A key that evaluators inherit is read once for each.
  lines.erase(std::ranges::unique(lines).begin(), lines.end());
  if (lines.size() > 1) lines.insert(lines.begin(), std::format("{} mistakes:", lines.size()));
  throw InputError(join(lines, "\n"));
}

}  // namespace tactus::detail
