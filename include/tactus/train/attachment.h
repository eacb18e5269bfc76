#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

namespace tactus {

struct LoggedTable {
  std::vector<std::string> columns;
  /// Each has a cell for every column.
  std::vector<std::vector<std::string>> rows;
};

/// What a callback can log besides a number: a text, a table, or the absolute path of a file.
using Attachment = std::variant<std::string, LoggedTable, std::filesystem::path>;

}  // namespace tactus
