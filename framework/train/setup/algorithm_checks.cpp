#include "train/setup/algorithm_checks.h"

#include <algorithm>
#include <format>
#include <map>

#include "tactus/core/errors.h"

namespace tactus::detail {

std::vector<AlgorithmProblem> problems_of(const std::vector<std::shared_ptr<Algorithm>>& algorithms,
                                          const Model& model) {
  std::vector<AlgorithmProblem> problems;
  std::map<std::string, std::string> owners;
  for (std::size_t index = 0; index < algorithms.size(); ++index) {
    const Algorithm& algorithm = *algorithms[index];
    try {
      algorithm.check(model);
    } catch (const InputError& error) {
      problems.push_back({index, std::format("algorithm \"{}\" cannot apply: {}", algorithm.name(),
                                             error.what())});
    }
    for (const std::string& claim : algorithm.claims()) {
      const auto [owner, is_new] = owners.emplace(claim, algorithm.name());
      if (is_new) continue;
      problems.push_back({index, std::format(R"(algorithms "{}" and "{}" conflict: both set {})",
                                             owner->second, algorithm.name(), claim)});
    }
  }
  return problems;
}

std::string averager_among(const std::vector<std::shared_ptr<Algorithm>>& algorithms) {
  for (const auto& algorithm : algorithms) {
    if (std::ranges::count(algorithm->claims(), Algorithm::kAveragedWeights) > 0) {
      return algorithm->name();
    }
  }
  return {};
}

}  // namespace tactus::detail
