#include "cli/command_line/command_line.h"

#include <algorithm>
#include <iostream>
#include <sstream>

#include "config/bundled_recipes.h"
#include "core/bucket_address.h"
#include "core/strings.h"
#include "recipe/plugins/named_plugins.h"
#include "tactus/core/errors.h"
#include "tactus/core/version.h"

namespace tactus::detail {
namespace {

void add_default_environment(const Registry& registry) {
  for (const auto& [name, value] : registry.default_environment) {
    setenv(name.c_str(), value.c_str(), /*replace=*/0);
  }
}

// Any other MODEL is weights, a vocabulary, a run or a name on the hub.
bool names_recipe(const CLI::App& command, const std::filesystem::path& given) {
  if (command.get_option_no_throw("RECIPE") != nullptr || given.extension() == ".toml") return true;
  return bundled_recipe(given.native()) != nullptr && !std::filesystem::exists(given);
}

}  // namespace

CommandLine::CommandLine(Registry registry, std::shared_ptr<World> world)
    : registry(std::move(registry)), world(std::move(world)) {
  app.set_version_flag("--version", "tactus " + std::string(version()));
  app.require_subcommand(0, 1);
  add_training_commands(*this);
  add_model_commands(*this);
  add_tool_commands(*this);
  add_plugin_option(app);
  // It comes before the command's own callback.
  app.parse_complete_callback([this] {
    for (const CLI::App* const command : app.get_subcommands()) prepare_for(*command);
  });
}

int CommandLine::run(int argc, const char* const* argv) {
  try {
    if (argc > 1 && argv[1][0] != '-') check_command_name(argv[1]);
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    const int code = app.exit(error, std::cout, message);
    std::cerr << without_credentials(message.str());
    return code == 0 ? 0 : kWrongInput;
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return kWrongInput;
}

CLI::App* CommandLine::add_recipe_command(const std::string& name, const std::string& summary,
                                          const std::string& source_name,
                                          const std::string& source_help) {
  CLI::App* const command = app.add_subcommand(name, summary);
  command->add_option(source_name, source.path, source_help)->required()->type_name("");
  command
      ->add_option("--set", source.assignments,
                   "Change a value of the recipe; an empty value removes it")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  return command;
}

void CommandLine::add_plugin_option(CLI::App& command) {
  command
      .add_option_function<std::vector<std::filesystem::path>>(
          "--plugin",
          [this](const auto& files) {
            plugins_.insert(plugins_.end(), files.begin(), files.end());
          },
          "Load a shared library with your own components")
      ->type_name("FILE")
      ->allow_extra_args(false);
  for (CLI::App* const each : command.get_subcommands({})) add_plugin_option(*each);
}

void CommandLine::check_command_name(const std::string& name) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (std::ranges::find(names, name) != names.end()) return;
  throw InputError("unknown command \"" + name + "\"" + suggestion(name, names));
}

void CommandLine::prepare_for(const CLI::App& command) {
  add_default_environment(registry);
  for (const std::filesystem::path& file : plugins_) load_plugin(file, registry);
  const bool is_recipe = names_recipe(command, source.path);
  if (is_recipe) source.path = locate_recipe(source.path);
  load_named_plugins({is_recipe ? source.path : "", source.assignments}, registry);
  add_default_environment(registry);
}

}  // namespace tactus::detail
