#include "report/run_curves.h"

#include <format>
#include <nlohmann/json.hpp>

#include "core/shown_figures.h"
#include "report/metrics_file.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// About a plot's width in pixels. Monitors may log hundreds of keys, so those get fewer.
constexpr std::size_t kMainPoints = 1000;
constexpr std::size_t kOtherPoints = 250;

}  // namespace

void RunCurves::add(const json& line) {
  const Place place{line.at("batch"), line.at("token"), line.at("seconds")};
  const auto& kind = line.at("kind").get_ref<const std::string&>();
  if (kind == "train") add_step(line, place);
  for (const auto& [key, value] : line.get_ref<const json::object_t&>()) {
    if (!value.is_number() || is_coordinate(key)) continue;
    if (kind == "eval" && is_standard_error(key, line)) continue;
    series_for(line, kind, key).add(place, value);
  }
  last_ = place;
}

json RunCurves::to_json() const {
  json sections = json::object();
  for (const auto& [name, series] : series_) sections[name.first][name.second] = series.to_json();
  return {{"last", {{"batch", last_.batch}, {"token", last_.token}, {"seconds", last_.seconds}}},
          {"skipped", skipped_},
          {"sections", std::move(sections)}};
}

Series& RunCurves::series(std::string section, std::string title, std::size_t points) {
  return series_.try_emplace({std::move(section), std::move(title)}, points).first->second;
}

Series& RunCurves::series_for(const json& line, const std::string& kind, const std::string& key) {
  const std::size_t slash = key.find('/');
  if (kind == "eval") {
    std::string title = std::format("{}: {}", line.at("evaluator").get<std::string>(), key);
    if (slash == std::string::npos) return series("Evaluation", std::move(title), kMainPoints);
    return series("Evaluation in detail", std::move(title), kOtherPoints);
  }
  if (key == "loss") return series("Training", "Loss", kMainPoints);
  if (key == "lr") return series("Training", "Learning rate", kMainPoints);
  if (slash == std::string::npos) return series("Logged", key, kMainPoints);
  return series(key.substr(0, slash + 1), key.substr(slash + 1), kOtherPoints);
}

void RunCurves::add_step(const json& line, const Place& place) {
  if (!line.at("loss").is_number()) ++skipped_;
  const double samples = line.at("sample");
  // A run that took over another's clock has no step before its first line to measure from.
  const double seconds = place.seconds - step_.seconds;
  if (place.batch == step_.batch + 1 && seconds > 0) {
    const bool in_tokens = place.token > 0;
    series("Training", in_tokens ? "Tokens per second" : "Samples per second", kMainPoints)
        .add(place, (in_tokens ? place.token - step_.token : samples - samples_) / seconds,
             seconds);
  }
  step_ = place;
  samples_ = samples;
}

}  // namespace tactus::detail
