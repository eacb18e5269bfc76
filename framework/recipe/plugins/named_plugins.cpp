#include "recipe/plugins/named_plugins.h"

#include <format>

#include "config/toml.h"
#include "core/json.h"
#include "core/strings.h"
#include "interop/hub/model_files.h"
#include "storage/bucket_cache.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

bool has_model_config(const fs::path& folder) {
  try {
    const nlohmann::json config = read_json_object(folder / "config.json");
    return config.contains("model_type") || config.contains("architectures");
  } catch (const Error&) {
    return false;
  }
}

// These are too common to say anything of a folder further up.
std::optional<fs::path> weights_or_checkpoints_in(const fs::path& folder) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (matches_any({"*model*.safetensors", "*model*.bin", "*model*.pt*", "consolidated*", "*.gguf",
                     "*.ckpt*", "*.h5", "*.onnx", "checkpoints", "checkpoint-*"},
                    entry.path().filename().string())) {
      return entry.path();
    }
  }
  return {};
}

bool holds_run_or_model(const fs::path& folder) {
  std::error_code unreadable;
  const auto has = [&](const char* name) { return fs::exists(folder / name, unreadable); };
  // The hub's cache names a model's folder so, whichever of its files it has.
  return has("run.json") || has(kAdapterConfigFile) ||
         std::ranges::any_of(kUsualWeightFiles, has) || (has(kRecipeFile) && has(kManifestFile)) ||
         has_model_config(folder) || folder.filename().string().starts_with("models--") ||
         fs::equivalent(folder, BucketCache::root(), unreadable);
}

std::optional<Value> assigned_plugins(const std::vector<std::string>& assignments) {
  std::optional<Value> listed;
  for (const std::string& flag : assignments) {
    const std::optional<Assignment> assignment = Assignment::parse(flag);
    if (!assignment || assignment->key != "plugins") continue;
    listed = assignment->text.empty() ? Value{Value::List{}}
                                      : parse_flag_value(assignment->text, assignment->where);
  }
  return listed;
}

// The nearest list counts, as with any key. Mistakes are left for the reading of the whole recipe.
std::optional<Value> listed_plugins(fs::path file) {
  std::set<fs::path> seen;
  try {
    while (fs::is_regular_file(file) && !stored_with(file) &&
           seen.insert(fs::canonical(file)).second) {
      const Value tree = read_toml(file);
      if (const Value* const listed = tree.find("plugins")) return *listed;
      const Value* const parent = tree.find("extends");
      file = parent != nullptr ? locate_parent(*parent) : fs::path();
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): see above
  }
  return {};
}

}  // namespace

// By the name that was given and by the real one, since either may be a link.
std::optional<fs::path> stored_with(const fs::path& recipe) {
  for (fs::path path : {fs::absolute(recipe).lexically_normal(), fs::weakly_canonical(recipe)}) {
    if (auto weights = weights_or_checkpoints_in(path.parent_path())) return weights;
    while (path.has_relative_path()) {
      path = path.parent_path();
      if (holds_run_or_model(path)) return path;
    }
  }
  return {};
}

void load_named_plugins(const RecipeSource& source, Registry& registry) {
  std::optional<Value> listed = assigned_plugins(source.assignments);
  if (!listed) listed = listed_plugins(source.path);
  if (!listed) return;
  try {
    for (const fs::path& file : OptionType<std::vector<fs::path>>::read(*listed)) {
      load_plugin(file, registry);
    }
  } catch (const InputError& error) {
    throw InputError(std::format("{}: plugins: {}", listed->where.to_string(), error.what()));
  }
}

std::vector<std::string> plugin_flags(const Registry& registry) {
  std::vector<std::string> flags;
  flags.reserve(registry.plugins.size());
  for (const fs::path& file : registry.plugins) flags.push_back("--plugin=" + file.string());
  return flags;
}

}  // namespace tactus::detail
