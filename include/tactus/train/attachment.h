#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

namespace tactus {

/// A table of texts that a callback or a metric has logged.
struct LoggedTable {
  std::vector<std::string> columns;
  /// Each has a cell for every column.
  std::vector<std::vector<std::string>> rows;
};

/// A picture that a callback has logged.
struct LoggedImage {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t channels = 0;
  /// The bytes of a PNG file.
  std::string png;
};

/// Of the finite values. Without any, it has no bins.
struct LoggedHistogram {
  /// From the least value to the greatest. Bin i begins at edge i, and the last includes its end.
  std::vector<double> edges;
  std::vector<std::int64_t> counts;
  double sum = 0;
  double sum_of_squares = 0;
  /// The values that were left out: NaN and the infinities.
  std::int64_t not_finite = 0;
};

/// What a callback can log besides a number. A string is a text, and a path is absolute.
using Attachment =
    std::variant<std::string, LoggedTable, std::filesystem::path, LoggedImage, LoggedHistogram>;

}  // namespace tactus
