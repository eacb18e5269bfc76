#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "recipe/recipe.h"

// Whether what a sweep's run has trained so far is what its recipe would give today.
namespace tactus::detail {

struct RunStanding {
  bool is_finished = false;
  /// The lengths that it had before the recipe's, if a schedule went by them.
  std::vector<std::string> earlier_lengths;
};

/// Throws an InputError if the folder has results of other settings, other data or a greater
/// length, unless `run.allow_changes` is set.
RunStanding standing_of(const Recipe& recipe, const std::filesystem::path& dir);

void record_start(const std::filesystem::path& dir,
                  const std::vector<std::string>& earlier_lengths);
/// A run may save no checkpoint that would tell that it has ended well, or on which data.
void record_finish(const Recipe& recipe, const std::filesystem::path& dir);

}  // namespace tactus::detail
