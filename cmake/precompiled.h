// What nearly every source uses. It is parsed, and its templates instantiated, once.
#ifndef TACTUS_PRECOMPILED_H
#define TACTUS_PRECOMPILED_H

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <format>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <variant>

namespace tactus::precompiled {

template <class Json>
std::string use_json(Json& json, std::vector<std::string>& texts, std::int64_t count) {
  json = Json::parse(texts.emplace_back(json.dump()));
  json = Json::parse(std::string_view(texts[0]), nullptr, false);
  json["key"] = {
      {"texts", texts}, {"number", 0.5}, {"count", count}, {"text", texts[0]}, {"", true}};
  json[texts[0]] = Json::array({"text", 1, std::size_t{1}, nullptr});
  json.update(Json::object());
  json.erase("key");
  for (const auto& [key, value] : json.items()) json.push_back(value);
  for (const Json& value : std::as_const(json)) texts.push_back(value);
  texts = json.at("key").template get<std::vector<std::string>>();
  const bool is_any =
      json == "key" || json == 1 || json == true || json < json[0] || json == texts[0];
  return std::format("{} {} {} {}", json.template get<double>(), json.template get<std::int64_t>(),
                     json.value("key", ""), is_any || json.contains("key"));
}

inline void instantiate(nlohmann::json& json, nlohmann::ordered_json& ordered) {
  std::vector<std::string> texts;
  std::map<std::string, std::string> by_name;
  by_name[use_json(json, texts, 0)] = use_json(ordered, texts, 0);
  std::set(texts.begin(), texts.end()).insert("");
  std::ranges::copy(std::vector(texts), std::back_inserter(texts));
  texts.resize(std::ranges::count(texts, texts[0]));
  std::vector<std::int64_t>(1).push_back(std::vector<std::int32_t>(1).emplace_back());
  std::vector<std::filesystem::path>(1).emplace_back(std::optional<std::string>().value_or(""));
}

}  // namespace tactus::precompiled

#endif
