#include "tactus/app/registry.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"

namespace tactus {

void LogOptions::declare(OptionSet& options) {
  options.add_choice("level", level, {"debug", "info", "warning", "error"},
                     "The least important messages to show. train.log gets `info` in any case.");
  options.add("interval", interval,
              "How often to write a line of progress. A terminal shows a bar instead.");
}

namespace detail {

const CatalogEntry* UntypedCatalog::find(const std::string& type) const {
  const auto found = std::ranges::find(entries_, type, &CatalogEntry::type);
  return found != entries_.end() ? &*found : nullptr;
}

std::vector<std::string> UntypedCatalog::types() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const CatalogEntry& entry : entries_) names.push_back(entry.type);
  return names;
}

void UntypedCatalog::allow_replacing(const std::vector<std::string>& types) {
  for (CatalogEntry& entry : entries_) {
    entry.is_replaceable |= std::ranges::count(types, entry.type) > 0;
  }
}

void UntypedCatalog::fix_family(const std::string& type, const tasks::Families::Entry& family) {
  CatalogEntry& entry = *std::ranges::find(entries_, type, &CatalogEntry::type);
  entry.blueprint = [for_any = entry.blueprint, make = family.make] {
    Blueprint made = for_any();
    std::exchange(made.set_family, nullptr)(make());
    return made;
  };
  entry.family = family.model_type;
}

void UntypedCatalog::add_shorthand(const std::string& type, const std::string& task,
                                   const tasks::Families::Entry& family) {
  CatalogEntry entry = *find(task);
  entry.type = type;
  entry.task = task;
  entry.summary = std::format("Short for `{}` with `family = \"{}\"`.", task, family.model_type);
  entry.is_replaceable = false;
  insert(std::move(entry));
  fix_family(type, family);
}

void UntypedCatalog::insert(CatalogEntry entry) {
  const auto is_replaced = [&](const CatalogEntry& old) {
    return old.is_replaceable && old.type == entry.type;
  };
  if (std::erase_if(entries_, is_replaced) > 0 && default_ == entry.type) {
    // Recipes that name no type must keep the bundled one.
    const auto shorthand = std::ranges::find(entries_, entry.type, &CatalogEntry::task);
    if (shorthand != entries_.end()) default_ = shorthand->type;
  }
  if (find(entry.type) != nullptr) {
    throw Error(std::format("the type \"{}\" is registered twice", entry.type));
  }
  entries_.push_back(std::move(entry));
}

}  // namespace detail
}  // namespace tactus
