#pragma once

#include <cstdlib>
#include <filesystem>
#include <format>
#include <string>
#include <string_view>

#include <unistd.h>

#include "tactus/core/errors.h"

// What the program finds around it.
namespace tactus::detail {

/// An environment variable, or `fallback` if it is not set or empty.
inline std::string variable_or(const char* name, std::string fallback = {}) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : std::move(fallback);
}

/// Usually ~/.cache.
inline std::filesystem::path user_cache_folder() {
  const std::string home = variable_or("HOME", std::format("/tmp/tactus-{}", getuid()));
  return variable_or("XDG_CACHE_HOME", home + "/.cache");
}

/// For a feature whose library was not found when Tactus was built.
[[noreturn]] inline void fail_lacking(std::string_view library, std::string_view subject) {
  throw InputError(std::format("{}: this build of Tactus was made without {}", subject, library));
}

}  // namespace tactus::detail
