#include "recipe/model_names.h"

#include <algorithm>

namespace tactus::detail {

const ModelName* model_name(const std::string& type) {
  const auto* const found = std::ranges::find(kModelNames, type, &ModelName::name);
  return found != kModelNames.end() ? found : nullptr;
}

std::string task_named(const std::string& type) {
  const ModelName* const named = model_name(type);
  return named != nullptr ? std::string(named->task) : type;
}

}  // namespace tactus::detail
