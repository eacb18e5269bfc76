#include "recipe/assembly.h"

#include <ATen/Context.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "checkpoint/run_folder.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/supported_settings.h"
#include "distributed/launch.h"
#include "distributed/world.h"
#include "interop/import/source.h"
#include "recipe/idle_keys.h"
#include "recipe/model_needs.h"
#include "recipe/recipe_difference.h"
#include "recipe/teacher.h"
#include "recipe/template_date.h"
#include "recipe/training_split.h"
#include "recipe/vocabulary_check.h"
#include "tactus/train/model.h"
#include "text/samples/trained_input.h"
#include "text/tokenizers/vocabulary.h"
#include "train/saving/run_storage.h"
#include "train/setup/algorithm_checks.h"
#include "train/setup/layout_checks.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// The first with a tokenizer of: the checkpoint, `model.from`, and the run's newest checkpoint.
ModelDescription pretrained_of(const Recipe& recipe, const fs::path& checkpoint) {
  ModelDescription found;
  if (!checkpoint.empty()) found = describe_source(checkpoint);
  const Value* const from = recipe.resolved().find("model.from");
  if (from != nullptr && !tokenizer_type_of(found)) {
    found = describe_source(OptionType<ModelSource>::read(*from));
  }
  if (from != nullptr || !checkpoint.empty() || recipe.settings.run.dir.empty()) return found;
  // SentencePiece does not promise to learn the same again.
  const Value& tokenizer = *recipe.resolved().find("tokenizer");
  if (tokenizer.text_at("type") != "sentencepiece" || tokenizer.find("model") != nullptr) {
    return found;
  }
  const auto own = newest_sound(RunFolder(recipe.settings.run.dir).checkpoints());
  return own ? describe_source(own->path) : found;
}

class Assembler {
 public:
  Assembler(const Recipe& recipe, fs::path checkpoint) : recipe_(recipe) {
    context.log = recipe.settings.log;
    context.checkpoint = std::move(checkpoint);
    context.pretrained = pretrained_of(recipe, context.checkpoint);
    context.targets = recipe.part("model").targets;
    context.labels = label_names_for(recipe, context);
    context.prompts = prompts_for(recipe, context);
    // Weights are of no use with a vocabulary that is learnt afresh.
    const bool has_weights =
        !context.checkpoint.empty() || recipe.resolved().find("model.from") != nullptr;
    const Value* const takes_weights = recipe.resolved().find("model.weights");
    const bool may_learn =
        !has_weights || (takes_weights != nullptr && !OptionType<bool>::read(*takes_weights));
    takes_weights_ = !may_learn || !context.checkpoint.empty();
    if (may_learn && context.checkpoint.empty()) context.labels.has_trained_head = false;
    if (may_learn && !recipe.parts("data.train").empty()) {
      context.corpus = recipe.part("data.train").corpus();
    }
    context.tokenizer = [this] {
      if (!tokenizer_) build_tokenizer();
      return tokenizer_;
    };
    setup.run = recipe.settings.run;
    setup.train = recipe.settings.train;
    setup.recovery = recipe.settings.recovery;
    setup.distributed = recipe.settings.distributed;
    setup.loss_scaler = recipe.settings.loss_scaler;
  }
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  void add_data() {
    const Part& training = recipe_.part("data.train");
    setup.train_data = training.build<Dataset>(context);
    if (context.labels.given.empty()) context.labels.given = setup.train_data->class_names();
    for (const Part* const part : recipe_.parts("evaluators")) {
      setup.evaluators.push_back(
          {part->name, part->build<Dataset>(context), part->interval, part->max_batches});
    }
    if (setup.evaluators.empty() && training.held_out > 0) add_held_out();
    context.train_data = setup.train_data;
  }

  void add_model() {
    at::manual_seed(setup.run.seed);
    setup.model = recipe_.part("model").build<Model>(context);
    context.build_teacher = std::bind_front(build_teacher, std::cref(recipe_), context.labels.given,
                                            context.prompts, context.train_data);
    setup.algorithms = entries<Algorithm>("algorithms");
    check_algorithms();
  }

  void defer_weights_if_sharded() { context.defers_weights = setup.distributed.shards_model(); }

  // The Trainer would refuse it too, but without its place in the recipe.
  void check_layout() const {
    const std::optional<LayoutProblem> problem = problem_with_layout(setup);
    if (!problem) return;
    const Value* const value = recipe_.resolved().find(problem->key);
    Problems problems;
    if (value != nullptr) problems.add(value->where, problem->message);
    problems.throw_if_any();
  }

  void add_callbacks_and_metrics() {
    setup.callbacks = entries<Callback>("callbacks");
    for (const Part* const part : recipe_.parts("metrics")) {
      setup.metrics[part->name] = part->build<Metric>(context);
    }
  }

  // For a Trainer that only uses the model.
  void take_weights_only() {
    setup.train_data = nullptr;
    setup.run.dir.clear();
    setup.run.remote.clear();
    setup.run.resume = "auto";
    if (!context.checkpoint.empty()) {
      setup.load = {.from = context.checkpoint, .weights_only = true};
    }
  }

  BuildContext context;
  TrainerSetup setup;
  /// Otherwise chat templates print today's date.
  bool is_for_run = true;

 private:
  void build_tokenizer() {
    tokenizer_ = recipe_.part("tokenizer").build<Tokenizer>(context);
    if (takes_weights_) check_vocabulary(recipe_, context.pretrained, *tokenizer_);
    if (is_for_run) tokenizer_ = with_date_of_run(tokenizer_, recipe_.settings.run);
  }

  void add_held_out() {
    const DatasetSplit split = split_for(recipe_, setup.train_data, context.checkpoint);
    if (!split.held_out) {
      log::warning("the training data has too few rows, so none is held out");
      return;
    }
    setup.train_data = split.rest;
    setup.evaluators.push_back({.data = split.held_out});
  }

  // The Trainer would refuse them too, but one at a time and without their place in the recipe.
  void check_algorithms() const {
    Problems problems;
    for (const auto& [index, message] : problems_of(setup.algorithms, *setup.model)) {
      problems.add(recipe_.parts("algorithms").at(index)->options.write().where, message);
    }
    problems.throw_if_any();
  }

  template <class Base>
  std::vector<std::shared_ptr<Base>> entries(std::string_view slot) const {
    std::vector<std::shared_ptr<Base>> built;
    for (const Part* const part : recipe_.parts(slot)) {
      built.push_back(part->build<Base>(context));
      built.back()->set_name(part->name);
    }
    return built;
  }

  const Recipe& recipe_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  bool takes_weights_ = false;
};

// The checkpoint that the run will go on from, or has finished with.
fs::path own_checkpoint(const RunFolder& folder) {
  if (const auto own = newest_sound(folder.resumable_checkpoints())) return own->path;
  const auto weights = newest_sound(folder.checkpoints());
  return weights && is_of_finished_run(weights->path) ? weights->path : "";
}

// A run that began with another's weights keeps that one's vocabulary and classes, also once it is
// gone or has changed.
fs::path checkpoint_to_load(const Recipe& recipe) {
  const fs::path& from = recipe.settings.load.from;
  const Value* const pretrained = recipe.resolved().find("model.from");
  if (from.empty() && pretrained == nullptr) return {};
  const RunFolder folder(recipe.settings.run.dir);
  if (fs::path own = own_checkpoint(folder); !own.empty()) return own;
  if (from.empty()) return {};
  const fs::path place = on_disk(from);
  return is_foreign(place) ? place : checkpoint_named_by(recipe.settings.load, folder);
}

}  // namespace

std::unique_ptr<const Recipe> read_and_join(const RecipeSource& source, const Registry& registry,
                                            World& world) {
  fork_supervisor();
  std::unique_ptr<const Recipe> recipe;
  try {
    recipe = std::make_unique<Recipe>(source, registry);
  } catch (const InputError&) {
    world.join();
    throw;
  }
  world.join(std::chrono::nanoseconds(recipe->settings.distributed.timeout.count()));
  return recipe;
}

TrainerSetup assemble_for_training(const Recipe& recipe, const Registry& registry) {
  refuse_idle_data_keys(recipe);
  Assembler parts(recipe, checkpoint_to_load(recipe));
  if (!parts.context.checkpoint.empty() || recipe.resolved().find("model.from") != nullptr) {
    parts.context.resumed = checkpoint_to_resume(recipe.settings.run);
  }
  parts.add_data();
  check_loaded_classes(recipe, parts.context);
  parts.defer_weights_if_sharded();
  parts.add_model();
  parts.add_callbacks_and_metrics();
  TrainerSetup& setup = parts.setup;
  setup.optimizer = recipe.part("optimizer").build<Optimizer>(parts.context);
  parts.check_layout();
  setup.schedule = recipe.part("scheduler").build<Schedule>(parts.context);
  if (registry.default_loggers) {
    std::ranges::move(registry.default_loggers(parts.context), std::back_inserter(setup.callbacks));
  }
  setup.load = recipe.settings.load;
  setup.recipe.text = to_toml(recipe.resolved());
  setup.recipe.compare = [&recipe](const fs::path& saved) {
    return compare_with_saved(recipe, saved);
  };
  setup.recipe.annotate = [input = TrainedInput::of_recipe(recipe.resolved())](FileMap& files) {
    record_trained_input(input, files);
  };
  return std::move(setup);
}

TrainerSetup assemble_data(const Recipe& recipe) {
  Assembler parts(recipe, checkpoint_to_load(recipe));
  parts.add_data();
  return std::move(parts.setup);
}

std::shared_ptr<const Tokenizer> assemble_tokenizer(const Recipe& recipe) {
  return Assembler(recipe, checkpoint_to_load(recipe)).context.tokenizer();
}

TrainerSetup assemble_for_evaluation(const Recipe& recipe, const fs::path& checkpoint) {
  std::vector<std::string> relevant = {"model.", "tokenizer."};
  // Cut from other data, the held-out samples may be ones that were trained on.
  if (recipe.parts("evaluators").empty()) relevant.emplace_back("data.train.");
  check_against_checkpoint(recipe, checkpoint, relevant);

  Assembler parts(recipe, checkpoint);
  parts.context.resumed = checkpoint;
  parts.add_data();
  parts.defer_weights_if_sharded();
  parts.add_model();
  parts.add_callbacks_and_metrics();
  // The checkpoint may be another run's, or its run may have been moved.
  const fs::path its_run = checkpoint.empty()
                               ? checkpoint
                               : fs::weakly_canonical(checkpoint).parent_path().parent_path();
  const bool is_in_run = !its_run.empty() && RunFolder(its_run).holds_run();
  parts.setup.recipe.scored_run = is_in_run ? its_run : recipe.settings.run.dir;
  parts.take_weights_only();
  return std::move(parts.setup);
}

TrainerSetup assemble_for_prediction(const Recipe& recipe, const fs::path& checkpoint,
                                     const std::vector<std::string>& labels) {
  Assembler parts(recipe, checkpoint);
  parts.is_for_run = false;
  if (!labels.empty()) parts.context.labels.given = labels;
  parts.add_model();
  parts.take_weights_only();
  return std::move(parts.setup);
}

fs::path choose_checkpoint(const Recipe& recipe, const fs::path& name) {
  const RunFolder folder(recipe.settings.run.dir);
  if (!name.empty()) {
    fs::path named = folder.locate(name);
    verify_checkpoint(named);
    return named;
  }
  if (const auto model = folder.holds_run() ? folder.model() : std::nullopt) return model->path;
  if (recipe.resolved().find("model.from") != nullptr) return {};
  throw InputError(std::format("{} has no checkpoint; train first, or name one with --checkpoint",
                               folder.path().string()));
}

}  // namespace tactus::detail
