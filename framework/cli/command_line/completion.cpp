#include "cli/command_line/completion.h"

#include <format>

#include "cli/commands.h"
#include "cli/templates/task_recipe.h"
#include "config/bundled_recipes.h"
#include "core/installation.h"
#include "core/strings.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

// What CLI::IsMember allows, which it describes as "{min,max}".
std::vector<std::string> fixed_values_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return split(type.substr(open + 1, type.rfind('}') - open - 1), ',');
}

class CompletionTable {
 public:
  CompletionTable(const CLI::App& app, const Registry& registry) : registry_(registry) {
    add_command(app, app.get_name());
  }

  const std::vector<std::string>& rows() const { return rows_; }

 private:
  void add(const std::string& place, std::string_view kind, const std::string& word = {},
           const std::string& help = {}) {
    if (word.find_first_of("\t\n") != std::string::npos) return;
    rows_.push_back(
        std::format("{}\t{}\t{}\t{}", place, kind, word, join(split_at_spaces(help), " ")));
  }

  void add_command(const CLI::App& command, const std::string& place) {
    int position = 0;
    for (const CLI::Option* const option : command.get_options()) {
      if (option->get_group().empty()) continue;  // it is hidden
      if (option->nonpositional()) {
        add_option(*option, place);
      } else if (option->get_items_expected_max() > 1) {
        add_argument(*option, place + " any");
      } else {
        add_argument(*option, std::format("{} {}", place, position++));
      }
    }
    for (const CLI::App* const each : command.get_subcommands({})) {
      add(place, "command", each->get_name(), each->get_description());
      add_command(*each, place + " " + each->get_name());
    }
  }

  void add_option(const CLI::Option& option, const std::string& command) {
    const bool takes_value = option.get_items_expected_min() > 0;
    const auto add_name = [&](const std::string& name) {
      add(command, takes_value ? "option" : "flag", name, option.get_description());
      const std::string place = command + " " + name;
      for (const std::string& value : fixed_values_of(option)) add(place, "value", value);
      if (option.get_type_name() == "FILE") add(place, "files");
    };
    for (const std::string& name : option.get_snames()) add_name("-" + name);
    for (const std::string& name : option.get_lnames()) add_name("--" + name);
  }

  // An argument's name in the usage says what it is.
  void add_argument(const CLI::Option& argument, const std::string& place) {
    const std::string name = argument.get_name();
    const std::vector<std::string> values =
        name == "NAME" ? listable_names(registry_) : fixed_values_of(argument);
    for (const std::string& value : values) add(place, "value", value);
    if (name == "TASK") {
      for (const CatalogEntry* const task : trainable_tasks(registry_)) {
        add(place, "value", task->type, task->summary);
      }
    } else if (values.empty()) {
      add(place, "files");
    }
    if (name != "RECIPE" && name != "MODEL") return;
    for (const BundledRecipe& recipe : bundled_recipes()) {
      add(place, "value", recipe.name, recipe.summary());
    }
  }

  const Registry& registry_;
  std::vector<std::string> rows_;
};

// Within single quotes only fish obeys a backslash. Outside them all three shells do.
std::string in_single_quotes(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    quoted += c == '\'' || c == '\\' ? std::format("'\\{}'", c) : std::string(1, c);
  }
  return quoted + "'";
}

}  // namespace

std::string completion_script(const CLI::App& app, const Registry& registry,
                              const std::string& shell) {
  const CompletionTable table(app, registry);
  std::string rows;
  for (const std::string& row : table.rows()) rows += " \\\n  " + in_single_quotes(row);
  const std::string code =
      read_file(installed_file("share/tactus/completions/completion." + shell));
  if (shell == "fish") return std::format("set -g _tactus_table{}\n\n{}", rows, code);
  return std::format("typeset -ga _tactus_table\n_tactus_table=({})\n\n{}", rows, code);
}

}  // namespace tactus::detail
