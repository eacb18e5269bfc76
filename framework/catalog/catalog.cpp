#include "tactus/app/catalog.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::detail {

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

void UntypedCatalog::insert(CatalogEntry entry) {
  if (find(entry.type) != nullptr) {
    throw Error(std::format("the type \"{}\" is registered twice", entry.type));
  }
  entries_.push_back(std::move(entry));
}

}  // namespace tactus::detail
