#include "core/control_groups.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "core/strings.h"

namespace tactus::detail {

std::optional<std::int64_t> control_group_memory(const std::filesystem::path& membership,
                                                 const std::filesystem::path& mount) {
  std::optional<std::int64_t> lowest;
  const auto read_limits = [&](const std::filesystem::path& group) {
    for (const char* const name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      // A group without a limit says "max".
      if (std::int64_t limit = 0; std::ifstream(group / name) >> limit) {
        lowest = std::min(limit, lowest.value_or(limit));
      }
    }
  };
  std::ifstream groups(membership);
  // Each line is NUMBER:CONTROLLERS:PATH. Version 2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    if (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "memory") == 0) continue;
    std::filesystem::path group = mount / fields[1];
    read_limits(group);
    const std::filesystem::path own = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const std::filesystem::path& step : own.relative_path()) read_limits(group /= step);
  }
  return lowest;
}

}  // namespace tactus::detail
