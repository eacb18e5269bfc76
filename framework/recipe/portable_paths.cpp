#include "recipe/portable_paths.h"

#include <cstdlib>

#include "tactus/config/option_types.h"

namespace tactus::detail {
namespace {

void replace_folder(Value& value, const std::string& folder, const std::string& variable) {
  for (Value& item : value.items) replace_folder(item, folder, variable);
  const auto* const text = value.as<std::string>();
  if (text != nullptr && (*text == folder || text->starts_with(folder + '/'))) {
    value.content = "${" + variable + "}" + text->substr(folder.size());
  }
}

}  // namespace

void make_paths_portable(Value& recipe, const Registry& registry) {
  for (const auto& [variable, folder] : registry.default_environment) {
    // A value that the user has given may not be there the next time.
    const char* const current = std::getenv(variable.c_str());
    if (current == nullptr || current != folder || !folder.starts_with('/')) continue;
    if (const std::optional<Value> written = OptionType<std::filesystem::path>::write(folder)) {
      replace_folder(recipe, OptionType<std::string>::read(*written), variable);
    }
  }
}

}  // namespace tactus::detail
