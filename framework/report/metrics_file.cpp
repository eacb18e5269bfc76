#include "report/metrics_file.h"

#include <algorithm>
#include <array>
#include <format>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tactus/core/errors.h"

namespace tactus::detail {

void read_metrics(const std::filesystem::path& run,
                  const std::function<void(const nlohmann::json& line)>& take) {
  const std::filesystem::path path = run / kMetricsFile;
  std::ifstream file(path);
  if (!file) throw InputError(path.string() + ": cannot open it");
  std::int64_t number = 0;
  for (std::string text; std::getline(file, text);) {
    if (++number == 1 && text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      take(nlohmann::json::parse(text));
    } catch (const nlohmann::json::exception& error) {
      // The last line of a live or killed run may be half written.
      if (file.eof()) break;
      const std::string_view cause = error.what();
      throw InputError(std::format("{}:{}: not a line of metrics:{}", path.string(), number,
                                   cause.substr(cause.find(']') + 1)));
    }
  }
}

bool is_coordinate(std::string_view key) {
  constexpr auto kKeys =
      std::to_array<std::string_view>({"batch", "count", "epoch", "sample", "seconds", "token"});
  return std::ranges::binary_search(kKeys, key);
}

}  // namespace tactus::detail
