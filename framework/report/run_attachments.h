#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tactus::detail {

/// Gathers all but the numbers from the lines of a metrics.jsonl. Of a key that is logged often it
/// keeps evenly spaced entries and the last, and it cuts long ones short.
class RunAttachments {
 public:
  void add(const nlohmann::json& line);
  /// `{TITLE: [entry]}`. An entry is as in the file, with its `batch` and whether it `is_cut`. An
  /// image that is in the run's folder and fits has its bytes as `png`, in base64.
  nlohmann::json to_json(const std::filesystem::path& run) const;

 private:
  struct History {
    std::vector<nlohmann::json> kept;
    nlohmann::json last;
    std::int64_t count = 0;
    std::int64_t stride = 1;

    void add(nlohmann::json entry);
  };

  std::map<std::string, History> histories_;
};

}  // namespace tactus::detail
