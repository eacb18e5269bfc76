#include "cli/sweep/sweep_results.h"

#include <algorithm>
#include <format>

#include "checkpoint/run_folder.h"
#include "config/layering.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/strings.h"
#include "recipe/assembly.h"
#include "recipe/recipe_difference.h"
#include "tactus/core/log.h"
#include "train/saving/run_storage.h"
#include "train/setup/setup_checks.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// It has the data's fingerprints. The first releases left it empty.
constexpr const char* kFinishedFile = "sweep.finished";
constexpr const char* kLengthsFile = "sweep.lengths";

bool can_change_scores(const std::string& key) {
  return matches("callbacks.*stopper*", key) ||
         !matches_any({"plugins", "log.*", "callbacks", "callbacks.*", "distributed.*",
                       "run.device", "run.threads", "train.eval_first", "train.loader_threads",
                       "train.memory_budget_gib", "train.microbatch_size"},
                      key);
}

bool is_scheduled_by_length(const Recipe& recipe) {
  return std::ranges::any_of(flattened(recipe.resolved()), [](const auto& entry) {
    return matches_any({"scheduler.*", "algorithms.*"}, entry.first) &&
           entry.second.ends_with("dur\"");
  });
}

// No object if nothing says what the run read.
nlohmann::json fingerprints_in(const fs::path& dir, const fs::path& checkpoint) {
  if (!checkpoint.empty()) return read_json_object(checkpoint / kStateFile)["fingerprints"];
  return nlohmann::json::parse(read_file(dir / kFinishedFile), nullptr, false);
}

nlohmann::json fingerprints_today(const Recipe& recipe) {
  // The run itself gives the warnings.
  log::set_level(log::Level::Error);
  nlohmann::json fingerprints = fingerprints_of(assemble_data(recipe));
  log::set_level(log::Level::Info);
  return fingerprints;
}

std::vector<std::string> changed_data(const Recipe& recipe, nlohmann::json saved) {
  nlohmann::json now = fingerprints_today(recipe);
  std::vector<std::string> changed;
  if (saved["training data"] != now["training data"]) changed.emplace_back("training data");
  if (saved["evaluators"] != now["evaluators"]) changed.emplace_back("evaluation data");
  const bool has_contents = saved.contains("contents") && now.contains("contents");
  if (changed.empty() && has_contents && saved["contents"] != now["contents"]) {
    changed.emplace_back("data");
  }
  return changed;
}

}  // namespace

RunStanding standing_of(const Recipe& recipe, const fs::path& dir) {
  RunStanding standing{.is_finished = fs::exists(dir / kFinishedFile)};
  const std::vector<StoredCheckpoint> saved = RunFolder(dir).checkpoints();
  const fs::path checkpoint = saved.empty() ? "" : saved.back().path;
  const fs::path saved_recipe = (saved.empty() ? dir : checkpoint) / kRecipeFile;
  if ((!standing.is_finished && saved.empty()) || !fs::exists(saved_recipe)) return {};
  const nlohmann::json fingerprints = fingerprints_in(dir, checkpoint);
  if (!fingerprints.is_object()) return {};

  std::vector<std::string> keys = compare_with_saved(recipe, saved_recipe).keys;
  std::erase_if(keys, std::not_fn(can_change_scores));
  std::vector<std::string> lengths;
  if (fs::exists(dir / kLengthsFile)) lengths = split_at_spaces(read_file(dir / kLengthsFile));
  const Time before = Time::parse(read_toml(saved_recipe).text_at("train.max_duration"));
  const Time& now = recipe.settings.train.max_duration;
  if (now.unit() == before.unit() && now.count() > before.count()) {
    std::erase(keys, "train.max_duration");
    standing.is_finished = false;
    if (std::ranges::count(lengths, before.to_string()) == 0) lengths.push_back(before.to_string());
  }
  // Without a checkpoint, a longer run begins again.
  if (!saved.empty() && is_scheduled_by_length(recipe)) standing.earlier_lengths = lengths;
  if (recipe.settings.run.allow_changes) return standing;

  const std::vector<std::string> data = changed_data(recipe, fingerprints);
  if (keys.empty() && data.empty()) return standing;
  throw InputError(std::format(
      "{} holds runs that {} with other {}; use {}, or set run.allow_changes = true to rank them "
      "as they are",
      dir.parent_path().string(), fs::exists(dir / kFinishedFile) ? "finished" : "began",
      keys.empty() ? join(data, " and ") : "values of " + join(keys, ", "),
      another_place_for(recipe.settings.run)));
}

void record_start(const fs::path& dir, const std::vector<std::string>& earlier_lengths) {
  std::error_code absent;
  fs::remove(dir / kFinishedFile, absent);
  if (earlier_lengths.empty()) return;
  write_file_atomically(dir / kLengthsFile, join(earlier_lengths, "\n") + '\n');
}

void record_finish(const Recipe& recipe, const fs::path& dir) {
  write_file_atomically(dir / kFinishedFile, json_text(fingerprints_today(recipe)));
}

}  // namespace tactus::detail
