#pragma once

#include <string>
#include <string_view>

#include "core/strings.h"

namespace tactus::detail {

/// "1 row", "1,200 rows" or "2 batches".
inline std::string counted(std::int64_t count, std::string_view noun) {
  const char* const ending = noun.ends_with("ch") ? "es" : "s";
  return with_commas(count) + " " + std::string(noun) + (count == 1 ? "" : ending);
}

}  // namespace tactus::detail
