#pragma once

#include <CLI/CLI.hpp>
#include <memory>

#include "distributed/world.h"
#include "recipe/recipe_source.h"
#include "tactus/app/registry.h"

namespace tactus::detail {

inline constexpr int kRunFailed = 1;
inline constexpr int kWrongInput = 2;

/// The commands with their flags, and what they share. Each command runs as a callback of `app`.
class CommandLine {
 public:
  CommandLine(Registry registry, std::shared_ptr<World> world);

  /// Returns the exit status, unless the command throws.
  int run(int argc, const char* const* argv);

  /// Adds a command whose first argument and --set go to `source`.
  CLI::App* add_recipe_command(
      const std::string& name, const std::string& summary,
      const std::string& source_name = "RECIPE",
      const std::string& source_help =
          "A TOML recipe, a bundled one such as bert/tiny, or a run folder");

  /// A new place for the values of a command's flags, which lasts as long as they do.
  template <class T>
  T& keep(T initial = {}) {
    const auto kept = std::make_shared<T>(std::move(initial));
    kept_.push_back(kept);
    return *kept;
  }

  CLI::App app{"Tactus trains models from TOML recipes.", "tactus"};
  Registry registry;
  std::shared_ptr<World> world;
  RecipeSource source;
  /// Whether output that cannot be written is a failure.
  bool needs_console = true;
  int status = 0;

 private:
  void add_plugin_option(CLI::App& command);
  void check_command_name(const std::string& name);
  void prepare_for(const CLI::App& command);

  std::vector<std::filesystem::path> plugins_;
  std::vector<std::shared_ptr<void>> kept_;
};

/// train, sweep, check and prepare.
void add_training_commands(CommandLine& line);
/// eval, predict, generate, chat, tokenize and convert.
void add_model_commands(CommandLine& line);
/// checkpoint, report, new, list, doctor and completion.
void add_tool_commands(CommandLine& line);

}  // namespace tactus::detail
