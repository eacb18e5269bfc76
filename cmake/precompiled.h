// What nearly every source uses. It is parsed, and its templates instantiated, once.
#include <algorithm>
#include <filesystem>
#include <format>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>

namespace tactus::precompiled {

inline std::string instantiate(nlohmann::json& json, std::vector<std::string>& texts) {
  json = nlohmann::json::parse(texts.emplace_back(json.dump()));
  json["key"] = {{"texts", texts}, {"number", 0.5}, {"count", std::int64_t{1}}};
  texts = json.at("key").get<std::vector<std::string>>();
  std::map<std::string, std::string>()[texts[0]] = json.value("key", "");
  return std::format("{} {} {}", json.get<double>(), json.get<std::int64_t>(), texts[0]);
}

}  // namespace tactus::precompiled
