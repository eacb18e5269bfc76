#include "recipe/recipe_difference.h"

#include <algorithm>
#include <format>
#include <map>

#include "config/layering.h"
#include "config/toml.h"
#include "core/strings.h"
#include "interop/adapters/adapter_folder.h"
#include "recipe/model_names.h"
#include "recipe/portable_paths.h"
#include "recipe/recipe_defaults.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

struct Sides {
  std::string saved;
  std::string now;
};
using Comparison = std::map<std::string, Sides>;

void warn_of_stretching(const Value& saved, const Comparison& keys) {
  const Time length = Time::parse(saved.text_at("train.max_duration"));
  for (const auto& [key, sides] : keys) {
    const bool is_share = sides.now.ends_with("dur\"") && sides.now == sides.saved;
    if (!key.starts_with("algorithms.") || !is_share) continue;
    try {
      const Time share = Time::parse(sides.now.substr(1, sides.now.size() - 2));
      log::warning("{} is a share of the run, and changes with its length; it was {}", key,
                   share.of(length).to_string());
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it is some other text
    }
  }
}

// So that a shorthand equals its task with its family.
Value with_model_spelt_out(Value recipe) {
  if (const ModelName* const named = model_name(recipe.text_at("model.type"))) {
    recipe.find("model")->set("type", {std::string(named->task)});
    recipe.find("model")->set("family", {std::string(named->family)});
  }
  return recipe;
}

// Such as "model" for "model.from", and "algorithms.lora" for "algorithms.lora.rank".
std::string table_of(const std::string& key) { return key.substr(0, key.rfind('.')); }

Comparison sides_of(const Recipe& recipe, const Value& saved) {
  Comparison keys;
  // A setting that the saved recipe lacks is newer than it, and defaults to what was done then.
  const bool is_older = defaults_of_saved(saved) == Defaults::Former;
  Settings defaults;
  for (const auto& [table, summary, options] : defaults.tables()) {
    if (is_older) options.restore_former_defaults();
    for (auto& [key, text] : flattened(options.write())) {
      keys[std::format("{}.{}", table, key)].saved = std::move(text);
    }
  }
  for (auto& [key, text] : flattened(with_model_spelt_out(saved))) {
    keys[key].saved = std::move(text);
  }
  for (auto& [key, text] : flattened(with_model_spelt_out(recipe.resolved()))) {
    keys[key].now = std::move(text);
  }
  if (is_older) {
    // A mix's list is compared whole, and has newer keys in it. The data's fingerprint covers it.
    std::erase_if(keys, [](const auto& each) { return each.first.ends_with(".sources"); });
    for (const std::string& key : recipe.keys_at_default()) {
      const bool is_newer = keys[key].saved.empty() && !keys[table_of(key) + ".type"].saved.empty();
      if (is_newer) keys.erase(key);
    }
  }
  // A run that does not name it had its state in fp32.
  std::erase_if(keys, [](const auto& each) {
    const auto& [key, sides] = each;
    return key.ends_with(".state_precision") && sides.saved.empty() && sides.now == "\"fp32\"";
  });
  // These say how to find and treat the checkpoint, not how to train.
  for (const char* key :
       {"run.dir", "run.resume", "run.allow_changes", "run.remote", "run.remote_timeout"}) {
    keys.erase(key);
  }
  return keys;
}

// A component that has been added as a whole starts afresh, whatever its keys.
bool is_of_saved_table(const std::string& key, const Comparison& keys) {
  const auto type = keys.find(table_of(key) + ".type");
  return type == keys.end() || !type->second.saved.empty();
}

// The others say how a run is watched, saved and spread over the hardware, or name files whose
// contents are compared. Start keys have a rule of their own.
bool is_decisive(const std::string& key) {
  if (key.starts_with("rewards")) return !key.ends_with(".timeout") && !key.ends_with(".dir");
  return matches_any(
      {"model.*", "optimizer.*", "scheduler.*", "algorithms*", "loss_scaler.*", "recovery.*",
       "run.seed", "run.precision", "run.weight_precision", "train.max_duration",
       "train.batch_size", "train.shuffle", "train.drop_last", "train.bucket_by_length",
       "train.iteration_length", "callbacks.reduce_on_plateau.*"},
      key);
}

bool is_start_key(const std::string& key) {
  return key == "model.from" || key.starts_with("load.");
}

// Whether the recipe asks to begin from something else than the run did. A source may have moved,
// and one that was lost has been replaced by a checkpoint of the run itself.
bool has_other_start(const std::string& key, const Recipe& recipe, const Value& saved,
                     const fs::path& checkpoint) {
  const Value* const now = recipe.resolved().find(table_of(key) + ".from");
  const Value* const before = saved.find(table_of(key) + ".from");
  if (now == nullptr) return false;
  if (before == nullptr || !key.ends_with(".from")) return true;
  // An adapter's base is known by its checksum.
  if (key == "model.from" && is_adapter(checkpoint)) return false;

  const auto source_at = OptionType<ModelSource>::read;
  const auto is_remote = [&](const Value& from) {
    return source_at(from).is_on_hub() || source_at(from).is_in_bucket();
  };
  if (is_remote(*before) && is_remote(*now)) return true;
  const auto is_own = [&](const fs::path& place) {
    return is_checkpoint(place) && read_manifest(place).run_id == read_manifest(checkpoint).run_id;
  };
  const fs::path old_place = source_at(*before).to_string();
  const fs::path new_place = source_at(*now).to_string();
  std::error_code absent;
  if (fs::equivalent(old_place, new_place, absent) || is_own(old_place) || is_own(new_place)) {
    return false;
  }
  // The recipe is as it was, and a link such as `latest` has moved on.
  const Value* const given = recipe.given().find(key);
  if (given != nullptr && fs::is_symlink(source_at(*given).to_string(), absent) &&
      old_place.parent_path() == new_place.parent_path() && is_checkpoint(new_place)) {
    return false;
  }
  if (fs::exists(old_place)) return true;
  const fs::path run_name = fs::weakly_canonical(saved.text_at("run.dir")).filename();
  const bool was_own = old_place.parent_path().parent_path().filename() == run_name;
  return !was_own && old_place.filename() != new_place.filename();
}

RecipeChanges compare(const Recipe& recipe, const fs::path& saved_file,
                      const std::vector<std::string>& prefixes, bool resumes) {
  Value saved = read_toml(saved_file);
  make_paths_portable(saved, recipe.registry());
  const Comparison keys = sides_of(recipe, saved);
  const std::set<std::string> fixed = recipe.fixed_keys();
  RecipeChanges changes;
  for (const auto& [key, sides] : keys) {
    const auto covers = [&](const std::string& prefix) { return key.starts_with(prefix); };
    if (sides.saved == sides.now || std::ranges::none_of(prefixes, covers)) continue;
    const auto shown = [](const std::string& text) { return text.empty() ? "not set" : text; };
    log::warning("{} was {} and is now {}", key, shown(sides.saved), shown(sides.now));
    changes.any = true;
    changes.keys.push_back(key);
    const bool is_unsafe =
        is_start_key(key) ? resumes && has_other_start(key, recipe, saved, saved_file.parent_path())
                          : fixed.contains(key) && is_of_saved_table(key, keys);
    if (is_unsafe) changes.unsafe.push_back(key);
    if (is_unsafe || (is_decisive(key) && !is_start_key(key))) changes.decisive.push_back(key);
  }
  if (std::ranges::count(changes.keys, "train.max_duration") > 0) warn_of_stretching(saved, keys);
  return changes;
}

}  // namespace

RecipeChanges compare_with_saved(const Recipe& recipe, const std::filesystem::path& saved) {
  return compare(recipe, saved, {""}, /*resumes=*/true);
}

void check_against_checkpoint(const Recipe& recipe, const std::filesystem::path& checkpoint,
                              const std::vector<std::string>& prefixes) {
  if (checkpoint.empty() || !std::filesystem::exists(checkpoint / kRecipeFile)) return;
  const RecipeChanges changes =
      compare(recipe, checkpoint / kRecipeFile, prefixes, /*resumes=*/false);
  if (changes.unsafe.empty()) return;
  throw InputError(std::format(
      "{} was trained with other values of {}; give its run folder in place of the recipe",
      checkpoint.string(), join(changes.unsafe, ", ")));
}

}  // namespace tactus::detail
