#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <iostream>

#include "checkpoint/run_folder.h"
#include "cli/commands.h"
#include "cli/output/data_summary.h"
#include "cli/output/evaluation_output.h"
#include "cli/output/examples.h"
#include "cli/output/results.h"
#include "core/counted.h"
#include "core/strings.h"
#include "distributed/launch.h"
#include "distributed/process_group.h"
#include "ops/cpu/onednn_matmul.h"
#include "ops/gpu.h"
#include "recipe/assembly.h"
#include "recipe/plugins/named_plugins.h"
#include "recipe/recipe_flaws.h"
#include "recipe/remote_start.h"
#include "tactus/core/version.h"
#include "tactus/train/model.h"
#include "tactus/train/trial.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/setup/hardware.h"

namespace tactus::detail {
namespace {

void log_setting(const Trainer& trainer, const Recipe& recipe, const Dataset& data, World& world) {
  const State& state = trainer.state();
  constexpr std::array kPrecisions = {"fp32", "bf16", "fp16"};
  const bool has_narrow_weights = recipe.settings.run.weight_precision == WeightPrecision::Bf16;
  log::info("Tactus {} in {}{} on {}", version(),
            kPrecisions.at(static_cast<std::size_t>(state.precision())),
            has_narrow_weights ? ", weights too," : "",
            describe_hardware(state.device(), recipe.settings.run.kernels));
  if (!recipe.gives("run.precision") &&
      fastest_precision(state.device(), recipe.settings.run.kernels) != state.precision()) {
    log::info(R"(This device trains faster in bf16; set run.precision = "auto" to use it)");
  }
  if (state.device().is_cpu() && state.precision() == Precision::Bf16 &&
      !ops::cpu::has_bf16_products()) {
    log::warning(
        "bf16 is slower than fp32 here: it needs a processor with bf16 instructions (AVX512-BF16 "
        "or AMX), and a build with oneDNN");
  }
  if (state.world_size() > 1) {
    const std::int64_t split = recipe.settings.distributed.tensor_parallel.value_or(1);
    log::info("Rank {} of {} over {}, ZeRO stage {}{}; process {} on {}", state.rank(),
              state.world_size(), world.group()->engine(), static_cast<int>(state.strategy()) - 1,
              split > 1 ? std::format(", tensor parallelism of {}", split) : "", getpid(),
              host_name());
  }
  log::info("{} parameters; {}, {} an epoch; training for {}", with_commas(state.parameter_count()),
            counted(data.size(), "sample"),
            counted(trainer.state().progress().batches_per_epoch.value_or(0), "batch"),
            trainer.state().progress().max_duration.to_string());
}

void log_what_was_read(const State& state, const Recipe& recipe, const Dataset& data,
                       const std::vector<Evaluator>& evaluators) {
  for (const auto& [title, text] :
       summary_of(data, evaluators, state.model().tokenizer(), recipe.traits())) {
    log::info("  {:<10}{}", title, text);
  }
}

void warn_of_failed_steps(const State& state) {
  const std::int64_t steps = state.timestamp().batch;
  if (steps > 0 && state.skipped_steps() == steps) {
    throw Error("every step was skipped, so nothing was learnt");
  }
  if (state.skipped_steps() > 0) {
    log::warning("{} of {} steps were skipped", state.skipped_steps(), steps);
  }
}

// The held-out samples to show the model's work on, or null. A trial leaves the model as it was.
const Dataset* data_for_examples(const RunParts& parts) {
  const bool is_trial = std::ranges::any_of(parts.callbacks, [](const auto& callback) {
    return dynamic_cast<const Trial*>(callback.get()) != nullptr;
  });
  const auto plain = std::ranges::find(parts.evaluators, nullptr, benchmark_of);
  return is_trial || plain == parts.evaluators.end() ? nullptr : plain->data.get();
}

void print_model_path(const std::filesystem::path& run_dir) {
  const RunFolder folder(run_dir);
  const std::vector<StoredCheckpoint> saved = folder.checkpoints();
  const std::optional<StoredCheckpoint> best = folder.best();
  if (saved.empty()) {
    std::cout << "\nNo checkpoint was saved.\n";
  } else if (best && best->manifest && best->manifest->best) {
    const Score& score = *best->manifest->best;
    std::cout << std::format(
        "\nAny results above are the newest model's.\nThe newest model is in {}\nThe best model is "
        "in {} ({} {:.4f}), and {} stands for it\n",
        saved.back().path.string(), best->path.string(), score.metric, score.value,
        run_dir.string());
  } else {
    std::cout << std::format("\nThe model is in {}\n", saved.back().path.string());
  }
}

}  // namespace

void train_command(const RecipeSource& source, const Registry& registry,
                   const std::shared_ptr<World>& world) {
  // Before training starts there is nothing to save, and by default the signal would kill.
  std::signal(SIGUSR1, SIG_IGN);
  LogFile log_file;
  fetch_before_reading(source, *world);
  const auto read = read_and_join(source, registry, *world);
  const Recipe& recipe = *read;
  const int rank = world->group()->rank();
  const RunOptions& run = recipe.settings.run;
  log::set_level(recipe.settings.log.level);

  TrainerSetup setup = assemble_for_training(recipe, registry);
  setup.world = world;
  setup.handle_signals = true;
  setup.recipe.is_fetched = true;
  const RunParts parts(setup);
  const std::vector<Evaluator>& evaluators = parts.evaluators;
  const Dataset* const examples = data_for_examples(parts);
  Trainer trainer(std::move(setup));
  refuse_flaws(recipe, trainer.state(), parts);
  create_folder(run.dir);
  log_file.open(run.dir / (rank == 0 ? "train.log" : std::format("train-rank-{}.log", rank)));
  log_setting(trainer, recipe, *parts.data, *world);
  // Resuming should not wait for a pass over the data.
  if (rank == 0 && trainer.state().timestamp().batch == 0) {
    log_what_was_read(trainer.state(), recipe, *parts.data, evaluators);
  }
  try {
    trainer.fit();
    if (rank > 0) {
      // Rank 0 cannot run a sharded model for its examples alone.
      if (trainer.state().is_model_sharded() && examples != nullptr) {
        std::ignore = examples_text(trainer, *examples);
      }
      trainer.close();
      return;
    }
    warn_of_failed_steps(trainer.state());
  } catch (const Interrupted& interrupted) {
    if (rank > 0) throw;
    const bool can_resume = !RunFolder(run.dir).resumable_checkpoints().empty();
    log::warning("{}; {}", interrupted.what(),
                 can_resume ? "run the same command again to continue"
                            : "there is no checkpoint to resume from");
    throw;
  } catch (...) {
    log_to_file(log::Level::Error, message_of());
    throw;
  }

  if (const auto problem = problem_with_losses(trainer.state().evaluations())) {
    trainer.close();
    print_model_path(run.dir);
    throw Error(*problem);
  }
  print_evaluations(trainer.state().evaluations());
  if (examples != nullptr) std::cout << examples_text(trainer, *examples);
  trainer.close();
  print_model_path(run.dir);
}

int train_in_processes(int count, const RecipeSource& source, const Registry& registry,
                       const std::shared_ptr<World>& world) {
  if (mpi_rank_in_environment() || std::getenv("RANK") != nullptr) {
    throw InputError("--nproc starts the processes itself; leave it out under another launcher");
  }
  fetch_before_reading(source, *world);
  // Mistakes are reported once, here. Each process gives the warnings.
  log::set_level(log::Level::Error);
  const bool on_gpus = uses_gpus(Recipe(source, registry).settings.run.device);
  // In the tests, each process emulates a GPU of its own.
  if (on_gpus && ops::gpu_at(0).is_cuda() && count > ops::gpu_count()) {
    throw InputError(std::format("--nproc is {}, but there are {} GPUs", count, ops::gpu_count()));
  }
  std::vector<std::string> arguments = plugin_flags(registry);
  arguments.insert(arguments.begin(), "train");
  for (const std::string& assignment : source.assignments) {
    arguments.push_back("--set=" + assignment);
  }
  arguments.insert(arguments.end(), {"--", source.path});
  return launch_locally(count, arguments, /*through_mpi=*/!on_gpus);
}

}  // namespace tactus::detail
