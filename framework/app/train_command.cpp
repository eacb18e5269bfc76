#include <ATen/Parallel.h>

#include <cmath>
#include <csignal>
#include <format>
#include <iostream>

#include "tactus/app/assembly.h"
#include "tactus/app/commands.h"
#include "tactus/app/results.h"
#include "tactus/checkpoint/run_folder.h"
#include "tactus/core/strings.h"
#include "tactus/core/version.h"

namespace tactus::detail {
namespace {

void log_setting(const Trainer& trainer, const RunOptions& run, const Dataset& data) {
  log::info(
      "Tactus {} on the CPU: {} threads, {}", version(), at::get_num_threads(),
      run.kernels == Kernels::Fused ? ops::instruction_set() + " kernels, oneDNN" : "ATen kernels");
  log::info("{} parameters; {} samples, {} batches an epoch; training for {}",
            with_commas(parameter_count(trainer.state().model())), with_commas(data.size()),
            with_commas(trainer.state().progress().batches_per_epoch.value_or(0)),
            trainer.state().progress().max_duration.to_string());
}

void report_trouble(const State& state) {
  const std::int64_t steps = state.timestamp().batch;
  if (steps > 0 && state.skipped_steps() == steps) {
    throw Error("every step was skipped, so nothing was learnt");
  }
  if (state.skipped_steps() > 0) {
    log::warning("{} of {} steps were skipped", state.skipped_steps(), steps);
  }
  for (const auto& [name, evaluation] : state.evaluations()) {
    if (std::isfinite(evaluation.metrics.at("loss"))) continue;
    log::warning(
        "the loss of \"{}\" is not finite: the run diverged, or the data has nothing to predict",
        name);
  }
}

void print_examples(Trainer& trainer, const Dataset& held_out) {
  const TextPredictor* const predictor = text_predictor(trainer);
  if (predictor == nullptr) return;
  const std::vector<TextPredictor::Example> examples = predictor->examples(held_out);
  if (examples.empty()) return;
  std::vector<std::vector<TokenId>> inputs;
  inputs.reserve(examples.size());
  for (const auto& example : examples) inputs.push_back(example.input);

  std::cout << "\nOn held-out text:\n";
  predict_texts(trainer, inputs, 3, [&](std::size_t index, const Prediction& prediction) {
    std::cout << std::format("{}\n  the text had: {}\n", prediction.text, examples[index].answer);
  });
}

void print_model_path(const std::filesystem::path& run_dir) {
  const std::vector<StoredCheckpoint> saved = RunFolder(run_dir).checkpoints();
  if (saved.empty()) {
    std::cout << "\nNo checkpoint was saved.\n";
  } else {
    std::cout << std::format("\nThe model is in {}\n", saved.back().path.string());
  }
}

}  // namespace

void train_command(const RecipeSource& source, const Registry& registry) {
  // Before training starts there is nothing to save, and by default the signal would kill.
  std::signal(SIGUSR1, SIG_IGN);
  LogFile log_file;
  const Recipe recipe(source, registry);
  const RunOptions& run = recipe.settings.run;
  log::set_level(recipe.settings.log.level);

  TrainerSetup setup = assemble_for_training(recipe, registry);
  setup.handle_signals = true;
  const std::shared_ptr<const Dataset> train_data = setup.train_data;
  const std::vector<Evaluator> evaluators = setup.evaluators;
  Trainer trainer(std::move(setup));
  log_file.open(run.dir / "train.log");
  log_setting(trainer, run, *train_data);
  try {
    trainer.fit();
    report_trouble(trainer.state());
  } catch (const Interrupted& interrupted) {
    const bool can_resume = !RunFolder(run.dir).resumable_checkpoints().empty();
    log::warning("{}; {}", interrupted.what(),
                 can_resume ? "run the same command again to continue"
                            : "there is no checkpoint to resume from");
    throw;
  } catch (...) {
    log_to_file(log::Level::Error, message_of());
    throw;
  }

  print_evaluations(trainer.state().evaluations());
  if (!evaluators.empty()) print_examples(trainer, *evaluators.front().data);
  trainer.close();
  print_model_path(run.dir);
}

}  // namespace tactus::detail
