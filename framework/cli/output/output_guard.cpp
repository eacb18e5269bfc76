#include "cli/output/output_guard.h"

#include <algorithm>
#include <format>

#include "config/toml.h"
#include "core/glob.h"
#include "core/mapped_file.h"
#include "core/strings.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/config/option_types.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

bool is_among(const fs::path& file, const std::vector<fs::path>& others) {
  return std::ranges::any_of(others, [&](const fs::path& other) {
    std::error_code absent;
    return fs::equivalent(file, other, absent);
  });
}

bool is_part_of_run(const fs::path& file) {
  const fs::path folder = file.parent_path();
  if (is_checkpoint(folder)) return true;
  if (!fs::exists(folder / "run.json")) return false;
  std::vector<std::string> names = {"metrics.jsonl", "history.jsonl", "metrics.csv"};
  const Value recipe = fs::exists(folder / kRecipeFile) ? read_toml(folder / kRecipeFile) : Value();
  if (const Value* const callbacks = recipe.find("callbacks")) {
    for (const Value& callback : callbacks->items) names.push_back(callback.text_at("file"));
  }
  return std::ranges::count(names, file.filename().string()) > 0 ||
         is_among(file, data_files_of(recipe));
}

// Embeddings that `predict` wrote earlier may be written again.
bool holds_weights(const fs::path& file) {
  if (to_lower(file.extension().string()) != ".safetensors" || fs::is_empty(file)) return false;
  return MappedFile(file).bytes().substr(0, 1024).find(R"("embeddings":)") ==
         std::string_view::npos;
}

}  // namespace

void check_replaceable(const fs::path& output, const std::vector<fs::path>& inputs) {
  if (!fs::is_regular_file(output)) return;
  const auto refuse = [&](const char* what) {
    throw InputError(
        std::format("{}: the output would replace {}; choose another name", output.string(), what));
  };
  if (is_among(output, inputs)) refuse("the input");
  if (is_part_of_run(fs::absolute(output)) || is_part_of_run(fs::canonical(output))) {
    refuse("a part of a run");
  }
  if (holds_weights(output)) refuse("a model's weights");
}

std::vector<fs::path> data_files_of(const Value& recipe) {
  std::vector<fs::path> files;
  for (const Value& item : recipe.items) {
    try {
      std::ranges::move(item.key == "files" || item.key == "fewshot_files"
                            ? find_files(OptionType<std::vector<fs::path>>::read(item))
                            : data_files_of(item),
                        std::back_inserter(files));
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): what is gone cannot be replaced
    }
  }
  return files;
}

}  // namespace tactus::detail
