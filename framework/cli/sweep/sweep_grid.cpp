#include "cli/sweep/sweep_grid.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <set>
#include <utility>

#include "config/toml.h"
#include "core/checksum.h"
#include "core/strings.h"
#include "core/text_file.h"
#include "tactus/config/problems.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kMostRuns = 10'000;

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (std::size_t at = opening + 1; at < text.size(); ++at) {
    if (text[at] == text[opening]) return at;
    if (text[at] == '\\' && text[opening] == '"') ++at;
  }
  throw InputError("a quote is not closed");
}

std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> values;
  std::size_t start = 0;
  int depth = 0;
  // An apostrophe inside a word opens nothing.
  bool is_at_start = true;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_at_start && (c == '"' || c == '\'')) at = closing_quote(text, at);
    if (c == '[' || c == '{') ++depth;
    if ((c == ']' || c == '}') && --depth < 0) break;
    if (c == ',' && depth == 0) {
      values.emplace_back(trim(text.substr(start, at - start)));
      start = at + 1;
    }
    if (c != ' ') is_at_start = std::string_view(",[{=").find(c) != std::string_view::npos;
  }
  if (depth != 0) throw InputError("its brackets do not match; put such a value in quotes");
  values.emplace_back(trim(text.substr(start)));
  return values;
}

std::vector<GridSetting> axis_of(std::string_view flag) {
  const std::size_t equals = flag.find('=');
  const std::string key(trim(flag.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty() || trim(flag.substr(equals + 1)).empty() ||
      find_invalid_utf8(flag) != std::string::npos) {
    throw InputError("expected a key and its values in UTF-8, as in optimizer.lr=1e-4,3e-4");
  }
  if (key == "run.dir" || key == "run.remote") {
    throw InputError(std::format("each run gets a folder under {}; use --set for it", key));
  }
  std::vector<GridSetting> axis;
  std::set<std::string> seen;
  for (std::string& value : split_values(flag.substr(equals + 1))) {
    if (!seen.insert(to_inline_toml(parse_flag_value(value, {}))).second) {
      throw InputError(std::format("the value {} comes twice", excerpt(value)));
    }
    axis.push_back({key, std::move(value)});
  }
  return axis;
}

}  // namespace

std::vector<GridSetting> GridPoint::without_seed() const {
  std::vector<GridSetting> others = settings;
  std::erase_if(others, [](const GridSetting& setting) { return setting.key == kSeedKey; });
  return others;
}

std::string GridPoint::folder_name() const {
  constexpr std::size_t kLongest = 200;
  std::vector<std::string> parts;
  parts.reserve(settings.size());
  for (const GridSetting& setting : settings) parts.push_back(setting.assignment());
  std::ranges::sort(parts);
  const std::string whole = join(parts, ",");
  // What a shell and a pattern take as it is.
  const auto is_special = [](unsigned char c) {
    return std::isalnum(c) == 0 &&
           std::string_view("._-+=,").find(static_cast<char>(c)) == std::string_view::npos;
  };
  std::string name = whole.substr(0, kLongest);
  std::ranges::replace_if(name, is_special, '_');
  return name == whole ? name : name + "-" + checksum_of(whole).substr(0, 8);
}

std::vector<GridPoint> grid_of(const std::vector<std::string>& flags) {
  Problems problems;
  std::set<std::string> keys;
  std::vector<GridPoint> points(1);
  for (const std::string& flag : flags) {
    try {
      const std::vector<GridSetting> axis = axis_of(flag);
      if (!keys.insert(axis.front().key).second) throw InputError("another --over has this key");
      if (points.size() * axis.size() > kMostRuns) {
        throw InputError(std::format("a sweep may have {} runs at most", with_commas(kMostRuns)));
      }
      for (const GridPoint& point : std::exchange(points, {})) {
        for (const GridSetting& setting : axis) {
          points.emplace_back(point).settings.push_back(setting);
        }
      }
    } catch (const InputError& error) {
      problems.add({.source = "--over " + flag}, error.what());
    }
  }
  problems.throw_if_any();
  return points;
}

}  // namespace tactus::detail
