#pragma once

#include <cstdint>
#include <functional>
#include <string>

// Saying who and which sample an error is about.
namespace tactus::detail {

/// A class's name without its namespaces.
std::string unqualified(const std::string& type);

/// Throws the exception being handled as "CULPRIT failed at OCCASION, on SAMPLE: cause", with the
/// original nested in it. `sample` may be empty.
[[noreturn]] void throw_blaming(std::string_view culprit, std::string_view occasion,
                                std::string_view sample, std::string_view cause);

/// After a batch has failed, tries each sample alone. Returns a description of the first that
/// fails, or nothing if none does or all do, since the samples are then not to blame.
std::string failing_sample(std::int64_t samples, const std::function<void(std::int64_t)>& attempt,
                           const std::function<std::string(std::int64_t)>& describe);

}  // namespace tactus::detail
