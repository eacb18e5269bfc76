#include <iostream>

#include "cli/command_line/command_line.h"
#include "cli/command_line/completion.h"
#include "cli/commands.h"

namespace tactus::detail {
namespace {

void add_checkpoint(CommandLine& line) {
  auto& folder = line.keep<std::filesystem::path>();
  CLI::App* const command =
      line.app.add_subcommand("checkpoint", "Show or verify what a run holds");
  command->require_subcommand(1);
  const auto add = [&](const char* name, const char* summary, auto action) {
    CLI::App* const subcommand = command->add_subcommand(name, summary);
    subcommand->add_option("DIR", folder, "A run folder, a saver's folder or a checkpoint")
        ->required()
        ->type_name("");
    subcommand->callback([&folder, action] { action(folder); });
  };
  add("list", "Show the checkpoints", checkpoint_list_command);
  add("verify", "Check every file against its checksum", checkpoint_verify_command);
}

void add_report(CommandLine& line) {
  auto& request = line.keep<ReportRequest>();
  CLI::App* const command = line.app.add_subcommand("report", "Compare runs in one HTML page");
  command
      ->add_option("DIR", request.folders,
                   "Run folders, finished or live, or folders that hold them")
      ->required()
      ->type_name("");
  command->add_option("-o,--output", request.page, "The page to write")
      ->type_name("FILE")
      ->capture_default_str();
  command->add_flag("--watch", request.watch, "Keep the page current until Ctrl-C");
  command->callback([&request] { report_command(request); });
}

void add_new(CommandLine& line) {
  auto& task = line.keep<std::string>();
  auto& path = line.keep<std::filesystem::path>();
  CLI::App* const command =
      line.app.add_subcommand("new", "Write a commented recipe for a task, or a plugin project");
  command->usage("Usage: tactus new [OPTIONS] TASK [FILE]\n       tactus new plugin FOLDER");
  command->add_option("TASK", task, "A type of [model], such as classifier")->type_name("");
  command->add_option("FILE", path, "The recipe to write; by default TASK.toml")->type_name("");
  CLI::App* const plugin =
      command->add_subcommand("plugin", "Write a CMake project with a callback and its test");
  plugin->usage("");
  plugin->add_option("FOLDER", path, "Its name also names the callback")->required()->type_name("");
  command->callback([&line, &task, &path, plugin] {
    if (!plugin->parsed()) {
      new_recipe_command(task, path, line.registry);
    } else if (task.empty()) {
      new_plugin_command(path, line.registry);
    } else {
      throw CLI::ExtrasError({task});
    }
  });
}

void add_list(CommandLine& line) {
  auto& only = line.keep<std::string>();
  bool& markdown = line.keep(false);
  CLI::App* const command = line.app.add_subcommand(
      "list", "Show the components and their options, or the bundled recipes");
  command
      ->add_option("NAME", only,
                   "recipes, one recipe, or one table or type, such as callbacks or adamw")
      ->type_name("");
  command->add_flag("--markdown", markdown, "Print the reference page");
  command->callback([&line, &only, &markdown] { list_command(line.registry, only, markdown); });
}

void add_completion(CommandLine& line) {
  auto& shell = line.keep<std::string>();
  CLI::App* const command =
      line.app.add_subcommand("completion", "Print a shell's completion script");
  command->add_option("SHELL", shell, "The shell that is to source it")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  command->callback(
      [&line, &shell] { std::cout << completion_script(line.app, line.registry, shell); });
}

}  // namespace

void add_tool_commands(CommandLine& line) {
  add_checkpoint(line);
  add_report(line);
  add_new(line);
  add_list(line);
  line.app.add_subcommand("doctor", "Show the hardware and the libraries, and test the kernels")
      ->callback(doctor_command);
  add_completion(line);
}

}  // namespace tactus::detail
