#pragma once

#include <string>
#include <vector>

namespace tactus::detail {

inline constexpr const char* kSeedKey = "run.seed";

/// One value of one key, as it was typed.
struct GridSetting {
  std::string key;
  std::string value;

  std::string assignment() const { return key + "=" + value; }
  bool operator==(const GridSetting&) const = default;
};

struct GridPoint {
  /// In the order of the flags.
  std::vector<GridSetting> settings;

  /// What runs that are averaged have in common.
  std::vector<GridSetting> without_seed() const;
  /// It depends on nothing but the settings, so a grid can grow and keep its runs.
  std::string folder_name() const;
};

/// Every combination of the values of each `key=a,b`, with the last key changing fastest. A comma
/// inside brackets, braces or quotes belongs to its value. A bad flag is an InputError.
std::vector<GridPoint> grid_of(const std::vector<std::string>& flags);

}  // namespace tactus::detail
