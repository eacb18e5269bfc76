#include "data/blame.h"

#include <format>

#include "tactus/core/errors.h"

namespace tactus::detail {

std::string unqualified(const std::string& type) {
  const std::size_t scope = type.rfind("::", type.find('<'));
  return scope == std::string::npos ? type : type.substr(scope + 2);
}

void throw_blaming(std::string_view culprit, std::string_view occasion, std::string_view sample,
                   std::string_view cause) {
  const std::string message = std::format("{} failed at {}{}{}: {}", culprit, occasion,
                                          sample.empty() ? "" : ", on ", sample, cause);
  try {
    throw;
  } catch (const InputError&) {
    std::throw_with_nested(InputError(message));
  } catch (...) {
    std::throw_with_nested(Error(message));
  }
}

std::string failing_sample(std::int64_t samples, const std::function<void(std::int64_t)>& attempt,
                           const std::function<std::string(std::int64_t)>& describe) {
  std::int64_t first_bad = -1;
  bool any_is_good = samples == 1;
  for (std::int64_t i = 0; i < samples && (first_bad < 0 || !any_is_good); ++i) {
    try {
      attempt(i);
      any_is_good = true;
    } catch (...) {
      if (first_bad < 0) first_bad = i;
    }
  }
  return first_bad >= 0 && any_is_good ? describe(first_bad) : "";
}

}  // namespace tactus::detail
