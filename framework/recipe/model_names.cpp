#include "recipe/model_names.h"

#include <algorithm>
#include <format>

namespace tactus::detail {
namespace {

const ModelName* model_name(const std::string& type) {
  const auto* const found = std::ranges::find(kModelNames, type, &ModelName::name);
  return found != kModelNames.end() ? found : nullptr;
}

}  // namespace

std::string task_named(const std::string& type) {
  const ModelName* const named = model_name(type);
  return named != nullptr ? std::string(named->task) : type;
}

Value spelt_out(Value model, Problems& problems) {
  const ModelName* const named = model_name(model.text_at("type"));
  if (named == nullptr) return model;
  if (const Value* const family = model.find("family");
      family != nullptr && model.text_at("family") != named->family) {
    problems.add(family->where, std::format(R"(family: the type "{}" is of the family "{}")",
                                            named->name, named->family));
  }
  const Location where = model.find("type")->where;
  model.set("type", {.content = std::string(named->task), .where = where});
  model.set("family", {.content = std::string(named->family), .where = where});
  return model;
}

}  // namespace tactus::detail
