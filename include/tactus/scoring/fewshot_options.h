#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "tactus/config/options.h"

namespace tactus {

/// Which solved examples a benchmark puts before each question.
struct FewshotOptions {
  /// Whether they are drawn anew for each row, or are the first ones.
  enum class Sampler : std::uint8_t { Random, FirstN };

  std::int64_t count = 0;
  /// Without any, they are the benchmark's other rows.
  std::vector<std::filesystem::path> files;
  std::optional<Sampler> sampler;
  std::int64_t seed = 1234;

  void declare(OptionSet& options);
};

}  // namespace tactus
