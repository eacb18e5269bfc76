#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "tactus/core/errors.h"

namespace tactus::detail::jinja {

/// A template is wrong, or refuses its input. The interpreter fills in a missing place.
struct Failure : InputError {
  explicit Failure(const std::string& cause, std::optional<std::size_t> place = {})
      : InputError(cause), offset(place) {}

  /// In bytes from the start of the template.
  std::optional<std::size_t> offset;
};

inline std::string in_quotes(std::string_view name) {
  return '"' + std::string(name.substr(0, 100)) + '"';
}

/// For a part of Jinja or Python that is left out here.
inline Failure unsupported(const std::string& what, std::optional<std::size_t> place = {}) {
  return Failure(what + " is not supported", place);
}

}  // namespace tactus::detail::jinja
