#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tactus::detail {

inline constexpr std::int64_t kMostValuesInChat = 500'000;
/// An object that keeps the order of its keys is searched from end to end for each of them.
inline constexpr std::int64_t kMostOrderedKeys = 1'000;

/// Parses a chat and the JSON within its strings, which share one limit. Keys keep their order.
class OrderedParser {
 public:
  nlohmann::ordered_json parse(std::string_view text, const std::string& place);

 private:
  std::int64_t values_ = 0;
};

}  // namespace tactus::detail
