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
inline constexpr std::size_t kDeepestJson = 100;

/// A whole file.
nlohmann::json parse_document(std::string_view text, const std::string& place);
/// One of a file's many records.
nlohmann::json parse_record(std::string_view text, const std::string& place);

/// For those that set limits of their own.
struct JsonSize {
  std::int64_t values = 1;
  /// Of the object that has the most.
  std::int64_t keys = 0;
};
JsonSize measure_json(std::string_view text, const std::string& place);
/// `whole` is what the limit is for, such as "a record".
void check_value_count(std::int64_t values, std::int64_t most, const std::string& place,
                       std::string_view whole);
/// A text that has been measured. Keys keep their order.
nlohmann::ordered_json parse_in_order(std::string_view text, const std::string& place);

}  // namespace tactus::detail
