#include "mlflow_limits.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/checksum.h"
#include "core/strings.h"
#include "core/utf8.h"

namespace tactus::detail::mlflow {
namespace {

// The limit is 250, and a name must leave room for its hash.
constexpr std::size_t kLongestName = 240;

// Python's [/\w.\- :].
bool is_allowed(utf8proc_int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
         (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) ||
         std::u32string_view(U"/_.- :").find(static_cast<char32_t>(character)) !=
             std::u32string_view::npos;
}

std::string with_allowed_characters(std::string_view name) {
  std::string allowed;
  for_each_character(name, [&](std::int32_t code, std::string_view bytes) {
    if (allowed.size() < kLongestName) allowed += code >= 0 && is_allowed(code) ? bytes : "_";
  });
  return allowed;
}

}  // namespace

std::string valid_name(std::string_view name) {
  // As a path, it must already be in its normal form.
  std::vector<std::string> parts = split(with_allowed_characters(name), '/');
  for (std::string& part : parts) {
    if (part.empty() || part == "." || part.starts_with("..")) part.insert(0, "_");
  }
  std::string valid = join(parts, "/");
  if (valid == name) return valid;
  if (valid.size() > kLongestName) valid.resize(cut_point(valid, kLongestName));
  return valid + "-" + checksum_of(name).substr(0, 6);
}

std::string valid_value(std::string value) {
  if (value.size() <= kLongestValue) return value;
  std::size_t size = kLongestValue - 3;
  while (size > 0 && !starts_character(value[size])) --size;
  return value.substr(0, size) + "...";
}

}  // namespace tactus::detail::mlflow
