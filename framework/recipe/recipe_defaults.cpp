#include "recipe/recipe_defaults.h"

#include <filesystem>
#include <vector>

#include "checkpoint/run_folder.h"
#include "config/paths.h"
#include "config/toml.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// Newest first, since any of them may be damaged.
std::vector<std::filesystem::path> checkpoints_to_go_on_from(const Value& recipe) {
  const RunFolder folder(expand_path(recipe.text_at("run.dir")));
  std::vector<std::filesystem::path> paths;
  for (const StoredCheckpoint& each : folder.checkpoints()) paths.insert(paths.begin(), each.path);
  const std::string resume = recipe.text_at("run.resume", "auto");
  if (paths.empty() && resume != "auto" && resume != "never") {
    paths.push_back(folder.locate(resume, RunFolder::Use::ToContinue));
  }
  return paths;
}

}  // namespace

Defaults defaults_of_saved(const Value& saved) {
  const Value* const edition = saved.find("run.defaults");
  const std::int64_t* const number = edition != nullptr ? edition->as<std::int64_t>() : nullptr;
  return number == nullptr || *number == 1 ? Defaults::Former : Defaults::Current;
}

Defaults defaults_for(const Value& recipe) {
  if (recipe.find("run.defaults") != nullptr) return defaults_of_saved(recipe);
  std::vector<std::filesystem::path> checkpoints;
  try {
    checkpoints = checkpoints_to_go_on_from(recipe);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the Trainer reports it
  }
  for (const std::filesystem::path& checkpoint : checkpoints) {
    try {
      return defaults_of_saved(read_toml(checkpoint / kRecipeFile));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): an older one will do
    }
  }
  return Defaults::Current;
}

}  // namespace tactus::detail
