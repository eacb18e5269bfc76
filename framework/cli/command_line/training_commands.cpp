#include <csignal>

#include "cli/command_line/command_line.h"
#include "cli/commands.h"
#include "cli/sweep/sweep_command.h"

namespace tactus::detail {
namespace {

void add_train(CommandLine& line) {
  int& processes = line.keep(1);
  CLI::App* const command =
      line.add_recipe_command("train", "Train, or continue the run in run.dir");
  command->add_option("--nproc", processes, "Train with this many processes on this machine")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  command->callback([&line, &processes] {
    // The run's results are in its folder, so a console that has gone is no failure.
    std::signal(SIGPIPE, SIG_IGN);
    line.needs_console = false;
    if (processes == 1) {
      train_command(line.source, line.registry, line.world);
    } else {
      line.status = train_in_processes(processes, line.source, line.registry, line.world);
    }
  });
}

void add_sweep(CommandLine& line) {
  auto& request = line.keep<SweepRequest>();
  CLI::App* const command =
      line.add_recipe_command("sweep", "Train a run for each combination of values, and rank them");
  command->add_option("--over", request.over, "A key, as for --set, and its values")
      ->type_name("KEY=A,B")
      ->allow_extra_args(false);
  command->add_option("--metric", request.metric, "What to rank by; by default best_metric or loss")
      ->type_name("NAME");
  command->add_option("--evaluator", request.evaluator, "Whose metric; by default the first's")
      ->type_name("NAME");
  command->add_option("--mode", request.mode, "Which way is better; by default as the name says")
      ->check(CLI::IsMember({"min", "max"}));
  command->add_option("--rank-by", request.rank_by, "Which of a run's values counts")
      ->check(CLI::IsMember({"best", "last"}));
  command->add_option("--nproc", request.processes, "Train each run with this many processes")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  command->add_flag("--json", request.json, "Print a line of JSON for each run");
  // Hidden, since it is for the sweep's own child processes.
  const CLI::Option* const is_check = command->add_flag("--check-run")->group("");
  command->callback([&line, &request, is_check] {
    std::signal(SIGPIPE, SIG_IGN);
    if (*is_check) {
      check_sweep_run(line.source, request, line.registry, line.world);
    } else {
      sweep_command(line.source, request, line.registry);
    }
  });
}

void add_check(CommandLine& line) {
  auto& request = line.keep<CheckRequest>();
  CLI::App* const command =
      line.add_recipe_command("check", "Validate a recipe, and print its plan and whether it fits");
  command->add_option("--nproc", request.processes, "Plan for this many processes")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  const CLI::Validator sizes(
      [](const std::string& text) {
        double gib = 0;
        const bool is_size = CLI::detail::lexical_cast(text, gib) && gib >= 1e-6 && gib <= 1e6;
        return is_size ? "" : "expected a number of GiB, such as 24, got " + text;
      },
      "");
  CLI::Option* const gpu =
      command->add_option("--gpu-memory", request.gpu_gib, "Plan for GPUs of this size")
          ->check(sizes)
          ->type_name("GIB");
  command
      ->add_option("--cpu-memory", request.cpu_gib, "Plan for a machine of this size, and no GPU")
      ->check(sizes)
      ->type_name("GIB")
      ->excludes(gpu);
  command->add_flag("--json", request.json, "Print one JSON object");
  command->callback(
      [&line, &request] { check_command(line.source, request, line.registry, line.world); });
}

}  // namespace

void add_training_commands(CommandLine& line) {
  add_train(line);
  add_sweep(line);
  add_check(line);
  line.add_recipe_command("prepare", "Tokenize a recipe's data ahead of time")->callback([&line] {
    prepare_command(line.source, line.registry);
  });
}

}  // namespace tactus::detail
