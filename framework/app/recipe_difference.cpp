#include "tactus/app/recipe_difference.h"

#include <format>
#include <map>

#include "tactus/config/layering.h"
#include "tactus/config/toml.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"

namespace tactus::detail {
namespace {

struct Sides {
  std::string saved;
  std::string now;
};
using Comparison = std::map<std::string, Sides>;

void flatten(const Value& value, const std::string& path, std::string Sides::* side, Comparison& keys) {
  const bool has_entries = value.is_list() && !value.items.empty() && value.items[0].find("name") != nullptr;
  if (!value.is_table() && !has_entries) {
    keys[path].*side = to_inline_toml(value);
    return;
  }
  std::vector<std::string> names;
  for (const Value& item : value.items) {
    names.push_back(has_entries ? entry_name(item) : item.key);
    flatten(item, path.empty() ? names.back() : path + "." + names.back(), side, keys);
  }
  // Their order matters too.
  if (has_entries) keys[path].*side = "[" + join(names, ", ") + "]";
}

}  // namespace

std::vector<std::string> compare_with_saved(const Recipe& recipe, const Value& saved) {
  Comparison keys;
  flatten(saved, "", &Sides::saved, keys);
  flatten(recipe.resolved(), "", &Sides::now, keys);
  // These say how to find and treat the checkpoint, not how to train.
  for (const char* key : {"run.dir", "run.resume", "run.allow_changes"}) keys.erase(key);

  const std::set<std::string> fixed = recipe.fixed_keys();
  std::vector<std::string> unsafe;
  for (const auto& [key, sides] : keys) {
    if (sides.saved == sides.now) continue;
    const auto shown = [](const std::string& text) { return text.empty() ? "not set" : text; };
    log::warning("{} was {} and is now {}{}", key, shown(sides.saved), shown(sides.now),
                 key.starts_with("load.") ? ", which has no effect on a run that resumes" : "");
    // A key that only one side has may come from another version of Tactus.
    if (fixed.contains(key) && !sides.saved.empty() && !sides.now.empty()) unsafe.push_back(key);
  }
  return unsafe;
}

}  // namespace tactus::detail
