#include <algorithm>
#include <format>
#include <iostream>

#include "cli/commands.h"
#include "cli/templates/plugin_project.h"
#include "cli/templates/task_recipe.h"
#include "cli/templates/template_files.h"
#include "core/installation.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// For a command that the user may paste into a shell.
std::string as_argument(const std::filesystem::path& path) {
  std::string text = (path.native().starts_with('-') ? "./" : "") + path.string();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string request_for_task(const Registry& registry) {
  std::string text =
      "Say what to write: `tactus new plugin FOLDER`, or `tactus new TASK` with one of";
  for (const CatalogEntry* const task : trainable_tasks(registry)) {
    text += std::format("\n  {:<18} {}", task->type, task->summary);
  }
  return text;
}

}  // namespace

void new_recipe_command(const std::string& task, std::filesystem::path file,
                        const Registry& registry) {
  if (task.empty()) {
    std::cout << request_for_task(registry) << '\n';
    return;
  }
  const std::string recipe = recipe_for_task(task, registry);
  if (file.empty()) file = task + ".toml";
  if (file.extension() != ".toml") {
    throw InputError(file.string() + ": a recipe's name ends in .toml, by which commands know it");
  }
  write_new_files({{file, recipe}});
  std::cout << std::format(
      "Wrote {0}. Point it at your data, as its comments say, and then:\n"
      "  tactus check {1}\n"
      "  tactus train {1}\n",
      file.string(), as_argument(file));
}

void new_plugin_command(const std::filesystem::path& folder, const Registry& registry) {
  if (folder.empty()) throw InputError("FOLDER is empty; give the project a name");
  if (std::filesystem::exists(folder) && !std::filesystem::is_directory(folder)) {
    throw InputError(folder.string() + " exists and is no folder; choose another name");
  }
  write_new_files(plugin_project(folder, registry));
  const bool can_build = std::filesystem::exists(installed_file("lib/cmake/tactus"));
  std::cout << std::format(
      "Wrote a plugin project to {}. The callback is in callback.h. To build, test and train:\n"
      "  cd {}\n"
      "  cmake -B build {}\n"
      "  cmake --build build\n"
      "  ctest --test-dir build\n"
      "  build/bin/tactus train recipe.toml\n",
      folder.string(), as_argument(folder),
      "-DCMAKE_PREFIX_PATH=" +
          (can_build ? as_argument(library_folder().parent_path()) : "PREFIX"));
  if (can_build) return;
  std::cout
      << "This copy of Tactus has no installed headers. Building needs the conda package or a "
         "source build,\ninstalled in PREFIX. The project's README.md says how CMake can fetch "
         "the source instead.\n";
}

}  // namespace tactus::detail
