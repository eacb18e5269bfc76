#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>

#include "report/series.h"

namespace tactus::detail {

/// Gathers the curves of a run from the lines of its metrics.jsonl, in constant memory.
class RunCurves {
 public:
  void add(const nlohmann::json& line);
  /// `{"last": {batch, token, seconds}, "skipped": N, "sections": {SECTION: {TITLE: series}}}`,
  /// where `skipped` counts the steps whose loss is not finite.
  nlohmann::json to_json() const;

 private:
  Series& series(std::string section, std::string title, std::size_t points);
  Series& series_for(const nlohmann::json& line, const std::string& kind, const std::string& key);
  void add_step(const nlohmann::json& line, const Place& place);

  std::map<std::pair<std::string, std::string>, Series> series_;
  Place last_;
  Place step_;
  double samples_ = 0;
  std::int64_t skipped_ = 0;
};

}  // namespace tactus::detail
