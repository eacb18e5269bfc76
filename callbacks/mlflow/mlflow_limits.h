#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// What a tracking server accepts, as mlflow/utils/validation.py has it.
namespace tactus::detail::mlflow {

inline constexpr std::size_t kMetricsPerBatch = 1000;
/// The same goes for tags.
inline constexpr std::size_t kParamsPerBatch = 100;
inline constexpr std::size_t kBytesPerBatch = 1'000'000;
inline constexpr std::size_t kLongestValue = 6000;

/// A name that is valid for a metric, a parameter, a tag or an artifact's path. One that has to be
/// changed ends in a hash of the original, so that "C++" and "C#" stay apart.
std::string valid_name(std::string_view name);

/// A parameter's or a tag's value, cut short if it must be.
std::string valid_value(std::string value);

}  // namespace tactus::detail::mlflow
