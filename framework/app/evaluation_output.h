#pragma once

#include <map>
#include <string>

#include "tactus/train/state.h"

namespace tactus::detail {

/// For people: the figures, then those of each class and any confusion matrix as tables.
void print_evaluations(const std::map<std::string, Evaluation>& evaluations);
/// For programs: a line of JSON for each.
void print_evaluations_as_json(const std::map<std::string, Evaluation>& evaluations);

/// Throws an InputError if one is not, since the other scores then mean nothing either.
void check_losses_are_finite(const std::map<std::string, Evaluation>& evaluations);

}  // namespace tactus::detail
