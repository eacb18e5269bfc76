#include "tactus/report/run_curves.h"

#include <algorithm>
#include <array>
#include <format>
#include <fstream>
#include <map>
#include <optional>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/report/series.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// About a plot's width in pixels. Monitors may log hundreds of keys, so those get fewer.
constexpr std::size_t kMainPoints = 1000;
constexpr std::size_t kOtherPoints = 250;

class CurveReader {
 public:
  void add(const json& line) {
    const Place place{line.at("batch"), line.at("token"), line.at("seconds")};
    const auto& kind = line.at("kind").get_ref<const std::string&>();
    if (kind == "train") add_step(line, place);
    for (const auto& [key, value] : line.get_ref<const json::object_t&>()) {
      if (!value.is_number() || is_coordinate(key)) continue;
      series_for(line, kind, key).add(place, value);
    }
    last_ = place;
  }

  json result() const {
    json sections = json::object();
    for (const auto& [name, series] : series_) sections[name.first][name.second] = series.to_json();
    return {{"last", {{"batch", last_.batch}, {"token", last_.token}, {"seconds", last_.seconds}}},
            {"skipped", skipped_},
            {"sections", std::move(sections)}};
  }

 private:
  static bool is_coordinate(std::string_view key) {
    constexpr auto kKeys =
        std::to_array<std::string_view>({"batch", "count", "epoch", "sample", "seconds", "token"});
    return std::ranges::binary_search(kKeys, key);
  }

  Series& series(std::string section, std::string title, std::size_t points = kMainPoints) {
    return series_.try_emplace({std::move(section), std::move(title)}, points).first->second;
  }

  Series& series_for(const json& line, const std::string& kind, const std::string& key) {
    if (kind == "eval") {
      return series("Evaluation",
                    std::format("{}: {}", line.at("evaluator").get<std::string>(), key));
    }
    if (key == "loss") return series("Training", "Loss");
    if (key == "lr") return series("Training", "Learning rate");
    const std::size_t slash = key.find('/');
    if (slash == std::string::npos) return series("Logged", key);
    return series(key.substr(0, slash + 1), key.substr(slash + 1), kOtherPoints);
  }

  void add_step(const json& line, const Place& place) {
    if (!line.at("loss").is_number()) ++skipped_;
    const double samples = line.at("sample");
    // A run that took over another's clock has no step before its first line to measure from.
    const double seconds = place.seconds - step_.seconds;
    if (place.batch == step_.batch + 1 && seconds > 0) {
      const bool in_tokens = place.token > 0;
      series("Training", in_tokens ? "Tokens per second" : "Samples per second")
          .add(place, (in_tokens ? place.token - step_.token : samples - samples_) / seconds,
               seconds);
    }
    step_ = place;
    samples_ = samples;
  }

  std::map<std::pair<std::string, std::string>, Series> series_;
  Place last_;
  Place step_;
  double samples_ = 0;
  std::int64_t skipped_ = 0;
};

}  // namespace

json read_curves(const std::filesystem::path& metrics_file) {
  std::ifstream file(metrics_file);
  if (!file) throw InputError(metrics_file.string() + ": cannot open it");
  CurveReader reader;
  std::int64_t number = 0;
  for (std::string text; std::getline(file, text);) {
    if (++number == 1 && text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      reader.add(json::parse(text));
    } catch (const json::exception& error) {
      // The last line of a live or killed run may be half written.
      if (file.eof()) break;
      const std::string_view cause = error.what();
      throw InputError(std::format("{}:{}: not a line of metrics:{}", metrics_file.string(), number,
                                   cause.substr(cause.find(']') + 1)));
    }
  }
  return reader.result();
}

}  // namespace tactus::detail
