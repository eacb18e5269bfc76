#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tactus::detail {

struct FoundRun {
  std::filesystem::path path;
  /// Its path from the folder that was searched, or the whole one if two runs would share a name.
  std::string name;
};

/// The run folders among these and up to three levels below them, each once. A folder that has
/// none, or does not exist, is an InputError unless `may_begin_later`.
std::vector<FoundRun> find_runs(const std::vector<std::filesystem::path>& folders,
                                bool may_begin_later = false);

}  // namespace tactus::detail
