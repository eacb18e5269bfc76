#include "tactus/tasks/families.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/model_files/config_file.h"

namespace tactus::tasks {

const Families::Entry* Families::find(const std::string& model_type) const {
  const auto found = std::ranges::find(entries_, model_type, &Entry::model_type);
  return found != entries_.end() ? &*found : nullptr;
}

const Families::Entry& Families::of(const detail::ModelDescription& description) const {
  if (entries_.empty()) throw InputError("this program has no family of models");
  const nlohmann::json stated = description.json("config.json")["model_type"];
  if (stated.is_null()) return entries_.front();
  for (const Entry& entry : entries_) {
    if (stated == entry.model_type || stated == variant_type(entry.model_type)) return entry;
  }
  throw InputError(std::format("{}: model_type is {}, and the supported ones are {}",
                               description.at("config.json").origin, stated.dump(),
                               detail::join(model_types(), ", ")));
}

std::vector<std::string> Families::model_types() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.model_type);
  return names;
}

void Families::mark_bundled() {
  for (Entry& entry : entries_) entry.is_bundled = true;
}

void Families::insert(Entry entry) {
  if (find(entry.model_type) != nullptr) {
    throw Error(std::format("the family \"{}\" is registered twice", entry.model_type));
  }
  entries_.push_back(std::move(entry));
}

}  // namespace tactus::tasks
