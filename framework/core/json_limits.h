#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

// Parsing JSON within limits. Two bytes of text can make a value that takes a hundred in memory, so
// the values are counted first. Each fault is an InputError that begins with `place`.
namespace tactus::detail {

/// A value is a string, a number, a constant, a list or an object.
inline constexpr std::int64_t kMostValuesInFile = 10'000'000;
inline constexpr std::int64_t kMostValuesInRecord = 4'000'000;
inline constexpr std::int64_t kMostValuesInChat = 500'000;
/// An object that keeps the order of its keys is searched from end to end for each of them.
inline constexpr std::int64_t kMostOrderedKeys = 1'000;
inline constexpr std::size_t kDeepestJson = 100;

/// A whole file.
nlohmann::json parse_document(std::string_view text, const std::string& place);
/// One of a file's many records.
nlohmann::json parse_record(std::string_view text, const std::string& place);

/// Parses a chat and the JSON within its strings, which share one limit. Keys keep their order.
class OrderedParser {
 public:
  nlohmann::ordered_json parse(std::string_view text, const std::string& place);

 private:
  std::int64_t values_ = 0;
};

}  // namespace tactus::detail
