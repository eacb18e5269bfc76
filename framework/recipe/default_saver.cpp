#include "recipe/default_saver.h"

#include <algorithm>
#include <string>
#include <utility>

#include "config/layering.h"
#include "config/toml.h"

namespace tactus::detail {
namespace {

constexpr const char* kUsualSaverFolder = "checkpoints";

bool is_set_to(const Value& entry, std::string_view key, bool wanted) {
  const Value* const value = entry.find(key);
  return value != nullptr && value->as<bool>() != nullptr && *value->as<bool>() == wanted;
}

Value default_saver_of(const Registry& registry) {
  Value saver = parse_flag_value(registry.default_saver_options, {.source = "the default saver"});
  saver.set("type", {.content = registry.default_saver, .where = saver.where});
  return saver;
}

}  // namespace

void add_default_saver(Value& recipe, const Registry& registry) {
  if (registry.default_saver.empty()) return;
  if (recipe.find("callbacks") == nullptr) {
    recipe.set("callbacks", {.content = Value::List{}, .where = recipe.where});
  }
  Value& callbacks = *recipe.find("callbacks");
  if (!callbacks.is_list()) return;

  Value added = default_saver_of(registry);
  bool is_needed = true;
  for (Value& entry : callbacks.items) {
    const bool has_its_name = entry_name(entry) == registry.default_saver;
    if (has_its_name && entry.find("type") == nullptr) {
      const Value changes = std::exchange(entry, default_saver_of(registry));
      overlay(entry, changes, {});
    }
    const CatalogEntry* const type =
        registry.callbacks.find(entry.text_at("type", entry_name(entry)));
    if (type == nullptr || !type->is_saver) continue;
    const bool is_off = is_set_to(entry, "enabled", false);
    if (is_off ? has_its_name : !is_set_to(entry, "weights_only", true)) is_needed = false;

    const Value other_name{.content = std::string("resume"), .where = added.where};
    if (has_its_name) added.set("name", other_name);
    if (!is_off && entry.text_at("folder", kUsualSaverFolder) == kUsualSaverFolder) {
      added.set("folder", other_name);
    }
  }
  if (is_needed) callbacks.items.push_back(std::move(added));
}

}  // namespace tactus::detail
