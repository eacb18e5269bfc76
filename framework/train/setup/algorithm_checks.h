#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tactus/train/algorithm.h"

namespace tactus::detail {

struct AlgorithmProblem {
  std::size_t index;
  std::string message;
};

/// The algorithms that cannot apply to the model, or that conflict with an earlier one.
std::vector<AlgorithmProblem> problems_of(const std::vector<std::shared_ptr<Algorithm>>& algorithms,
                                          const Model& model);

/// The name of the algorithm that averages the weights; empty if none does.
std::string averager_among(const std::vector<std::shared_ptr<Algorithm>>& algorithms);

}  // namespace tactus::detail
