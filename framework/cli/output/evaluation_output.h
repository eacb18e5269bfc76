#pragma once

#include <map>
#include <optional>
#include <string>

#include "tactus/train/state.h"

namespace tactus::detail {

/// For people: the figures, then those of each class and any confusion matrix as tables.
void print_evaluations(const std::map<std::string, Evaluation>& evaluations);
/// For programs: a line of JSON for each.
void print_evaluations_as_json(const std::map<std::string, Evaluation>& evaluations);

/// A loss that is not finite, with which the other scores mean nothing either, or a benchmark
/// that has no finite score.
std::optional<std::string> problem_with_losses(
    const std::map<std::string, Evaluation>& evaluations);

}  // namespace tactus::detail
