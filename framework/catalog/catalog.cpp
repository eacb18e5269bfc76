#include "tactus/app/catalog.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"

namespace tactus::detail {

const CatalogEntry* UntypedCatalog::find(const std::string& type) const {
  const auto found =
      std::ranges::find(entries_.rbegin(), entries_.rend(), type, &CatalogEntry::type);
  return found != entries_.rend() ? &*found : nullptr;
}

const CatalogEntry* UntypedCatalog::find_bundled(const std::string& type) const {
  const auto found = std::ranges::find(entries_, type, &CatalogEntry::type);
  return found != entries_.end() && found->is_bundled ? &*found : nullptr;
}

std::vector<std::string> UntypedCatalog::types() const {
  std::vector<std::string> names;
  for (const CatalogEntry& entry : entries_) {
    if (find(entry.type) == &entry) names.push_back(entry.type);
  }
  return names;
}

void UntypedCatalog::mark_bundled() {
  for (CatalogEntry& entry : entries_) entry.is_bundled = true;
}

void UntypedCatalog::insert(CatalogEntry entry) {
  if (const CatalogEntry* const taken = find(entry.type); taken != nullptr && !taken->is_bundled) {
    throw Error(std::format("the type \"{}\" is registered twice", entry.type));
  }
  entries_.push_back(std::move(entry));
}

}  // namespace tactus::detail
