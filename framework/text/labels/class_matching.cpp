#include "text/labels/class_matching.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "core/strings.h"
#include "text/labels/labels.h"
#include "text/unicode.h"

namespace tactus::detail {

std::vector<std::int64_t> places_by_name(const std::vector<std::string>& wanted,
                                         const std::vector<std::string>& classes) {
  std::map<std::string, std::int64_t> as_written;
  std::map<std::string, std::int64_t> by_key;
  std::multimap<std::string, std::int64_t> caseless;
  for (std::int64_t id = 0; id < std::ssize(classes); ++id) {
    as_written.emplace(classes[id], id);
    by_key.emplace(label_key(classes[id]), id);
    caseless.emplace(caseless_spelling(label_key(classes[id])), id);
  }
  const std::set<std::string_view> all_wanted(wanted.begin(), wanted.end());
  const auto place_of = [&](const std::string& name) -> std::int64_t {
    if (as_written.contains(name)) return as_written[name];
    const std::string key = label_key(name);
    if (by_key.contains(key)) return by_key[key];
    if (caseless.count(caseless_spelling(key)) != 1) return -1;
    const std::int64_t id = caseless.find(caseless_spelling(key))->second;
    // Codes of one letter, as of a protein's structure, use both cases for different things.
    return characters_in(key) == 1 && all_wanted.contains(classes[id]) ? -1 : id;
  };
  std::vector<std::int64_t> places;
  std::ranges::transform(wanted, std::back_inserter(places), place_of);
  return places;
}

bool are_unnamed(const std::vector<std::string>& classes) {
  for (std::size_t id = 0; id < classes.size(); ++id) {
    if (classes[id] != std::to_string(id) && classes[id] != std::format("LABEL_{}", id)) {
      return false;
    }
  }
  return true;
}

}  // namespace tactus::detail
