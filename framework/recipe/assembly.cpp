#include "recipe/assembly.h"

#include <ATen/Context.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "checkpoint/run_folder.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/supported_settings.h"
#include "distributed/launch.h"
#include "distributed/world.h"
#include "interop/import/source.h"
#include "recipe/class_names.h"
#include "recipe/idle_keys.h"
#include "recipe/image_data.h"
#include "recipe/recipe_difference.h"
#include "recipe/rewards/recipe_rewards.h"
#include "recipe/teacher.h"
#include "recipe/template_date.h"
#include "recipe/training_split.h"
#include "recipe/vocabulary_check.h"
#include "tactus/tasks/config.h"
#include "tactus/train/model.h"
#include "tasks/model_files/image_files.h"
#include "tasks/model_files/stored_task.h"
#include "text/samples/trained_input.h"
#include "text/tokenizers/vocabulary.h"
#include "train/saving/run_storage.h"
#include "train/setup/algorithm_checks.h"
#include "train/setup/layout_checks.h"
#include "train/step/placement.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

/// The weights that a recipe's model is built for, besides those of `model.from`.
struct Start {
  /// As in ModelContext.
  fs::path checkpoint;
  fs::path resumed;
  /// Otherwise chat templates print today's date.
  bool is_of_run = true;
  bool skips_checksum = false;
};

// Of the checkpoint and `model.from`, the first that says how its input is made.
ModelDescription pretrained_of(const Recipe& recipe, const fs::path& checkpoint) {
  ModelDescription found;
  if (!checkpoint.empty()) found = describe_source(checkpoint);
  const bool says_how = recipe.reads_images() ? found.has(images::kPreprocessorFile)
                                              : tokenizer_type_of(found).has_value();
  if (recipe.pretrained().empty() || says_how) return found;
  return describe_source(recipe.pretrained());
}

// Weights are of no use with a vocabulary that is learnt afresh.
bool may_learn_vocabulary(const Recipe& recipe, const Start& start) {
  const tasks::Config* const config = recipe.task().config();
  if (config != nullptr && !config->weights) return true;
  return start.checkpoint.empty() && recipe.pretrained().empty();
}

// A program's own task or family may read or change its matrices as it builds them.
bool defers_weights(const Recipe& recipe) {
  if (recipe.settings.distributed.shards_model()) return true;
  const Part& model = recipe.part("model");
  const tasks::Families::Entry* const family = recipe.registry().families.find(model.family);
  return model.slot.entry_for(model.type)->is_bundled && family != nullptr && family->is_bundled;
}

fs::path rows_file_of(const Part& evaluator) {
  if (evaluator.write_rows != true) return {};
  std::string name = evaluator.name;
  std::ranges::replace(name, '/', '_');
  return fs::path("scores") / (name + "-{batch}.jsonl");
}

struct AssembledData {
  std::shared_ptr<const Dataset> train;
  std::vector<Evaluator> evaluators;
  LabelNames labels;
};

/// Builds a recipe's parts, each from what it is handed.
class Assembler {
 public:
  Assembler(const Recipe& recipe, Start start)
      : recipe_(recipe),
        start_(std::move(start)),
        pretrained_(pretrained_of(recipe, start_.checkpoint)),
        takes_weights_(!may_learn_vocabulary(recipe, start_) || !start_.checkpoint.empty()) {}
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  LabelNames labels() const {
    LabelNames names = label_names_for(recipe_, pretrained_, !start_.checkpoint.empty());
    names.has_trained_head &= takes_weights_;
    return names;
  }

  std::shared_ptr<const Tokenizer> tokenizer() const {
    if (!tokenizer_) tokenizer_ = build_tokenizer();
    return tokenizer_;
  }

  AssembledData data() const {
    const auto build = [&](const Part& part, const LabelNames& names) {
      return part.blueprint<DataBlueprint>()->build({context(nullptr), recipe_.task().samples(),
                                                     names, recipe_.task().prompts(pretrained_),
                                                     preprocessing()});
    };
    const Part& training = recipe_.part("data.train");
    AssembledData data{.labels = labels()};
    data.train = build(training, data.labels);
    if (data.labels.given.empty()) data.labels.given = data.train->class_names();
    for (const Part* const part : recipe_.parts("evaluators")) {
      data.evaluators.push_back({part->name, build(*part, data.labels), part->interval,
                                 part->max_batches, rows_file_of(*part)});
    }
    if (recipe_.holds_out()) hold_out_of(data);
    return data;
  }

  /// The settings, the data, the model and its algorithms.
  TrainerSetup setup(const AssembledData& data) const {
    TrainerSetup setup = settings_with(data);
    const Prompts prompts = recipe_.task().prompts(pretrained_);
    const Rewards rewards = build_rewards(recipe_, context(data.train));
    at::manual_seed(setup.run.seed);
    const ModelContext inputs{context(data.train),     pretrained_,           start_.checkpoint,
                              start_.resumed,          data.labels,           prompts,
                              defers_weights(recipe_), start_.skips_checksum, rewards};
    setup.model = recipe_.task().build(inputs);
    if (data.train) setup.batch_source = recipe_.task().batch_source(setup.model, inputs);
    for (Evaluator& evaluator : setup.evaluators) {
      evaluator.data = recipe_.task().evaluation_data(evaluator.data, inputs);
    }
    const auto lazy_teacher = std::bind_front(build_teacher, std::cref(recipe_), data.labels.given,
                                              prompts, preprocessing(), data.train);
    const auto teacher = [lazy_teacher](const ModelSource& source) {
      std::shared_ptr<Model> model = lazy_teacher(source);
      place_whole(*model, {}, c10::kCPU);
      return model;
    };
    setup.algorithms =
        entries<AlgorithmBlueprint>("algorithms", {context(data.train), teacher, lazy_teacher});
    check_algorithms(setup);
    setup.callbacks = recipe_.task().callbacks(setup);
    return setup;
  }

  TrainerSetup settings_with(const AssembledData& data) const {
    const Settings& settings = recipe_.settings;
    return {.train_data = data.train,
            .evaluators = data.evaluators,
            .run = settings.run,
            .train = settings.train,
            .recovery = settings.recovery,
            .distributed = settings.distributed,
            .loss_scaler = settings.loss_scaler};
  }

  void add_callbacks_and_metrics(TrainerSetup& setup) const {
    const auto listed = entries<Blueprint<Callback>>("callbacks", context(setup.train_data));
    check_savers(listed);
    setup.callbacks.insert(setup.callbacks.end(), listed.begin(), listed.end());
    for (const Part* const part : recipe_.parts("metrics")) {
      setup.metrics[part->name] =
          part->blueprint<Blueprint<Metric>>()->build(context(setup.train_data));
    }
  }

  template <class Component>
  std::shared_ptr<Component> build(std::string_view slot, const TrainerSetup& setup) const {
    return recipe_.part(slot).blueprint<Blueprint<Component>>()->build(context(setup.train_data));
  }

 private:
  BuildContext context(std::shared_ptr<const Dataset> train_data) const {
    return {[this] { return tokenizer(); }, std::move(train_data)};
  }

  std::optional<images::Preprocessing> preprocessing() const {
    if (!recipe_.reads_images()) return {};
    return tasks::preprocessing_of(*recipe_.task().config()->family, pretrained_);
  }

  std::shared_ptr<const Tokenizer> build_tokenizer() const {
    if (recipe_.reads_images()) throw InputError("the model reads images, and has no tokenizer");
    const RunOptions& run = recipe_.settings.run;
    TokenizerContext inputs{.pretrained = pretrained_, .samples = recipe_.traits()};
    if (may_learn_vocabulary(recipe_, start_)) inputs.corpus = recipe_.corpus();
    if (start_.checkpoint.empty() && recipe_.pretrained().empty() && !run.dir.empty()) {
      inputs.saved = [&run] {
        const auto own = newest_sound(RunFolder(run.dir).checkpoints());
        return own ? describe_source(own->path) : ModelDescription();
      };
    }
    const std::shared_ptr<const Tokenizer> built =
        recipe_.part("tokenizer").blueprint<TokenizerBlueprint>()->build(inputs);
    if (takes_weights_) check_vocabulary(recipe_, pretrained_, *built);
    return start_.is_of_run ? with_date_of_run(built, run) : built;
  }

  void hold_out_of(AssembledData& data) const {
    const DatasetSplit split = split_for(recipe_, data.train, start_.checkpoint);
    if (!split.held_out) {
      log::warning("the training data has too few rows, so none is held out");
      return;
    }
    data.train = split.rest;
    data.evaluators.insert(data.evaluators.begin(), {recipe_.first_evaluator(), split.held_out});
  }

  template <class Kind, class Built = decltype(std::declval<Kind&>().build({}))>
  std::vector<Built> entries(std::string_view slot, const Kind::Context& context) const {
    std::vector<Built> built;
    for (const Part* const part : recipe_.parts(slot)) {
      built.push_back(part->blueprint<Kind>()->build(context));
      built.back()->set_name(part->name);
    }
    return built;
  }

  // The Trainer would refuse what these two do, but without its place in the recipe.
  void check_algorithms(const TrainerSetup& setup) const {
    Problems problems;
    for (const auto& [index, message] : problems_of(setup.algorithms, *setup.model)) {
      problems.add(recipe_.parts("algorithms").at(index)->where(), message);
    }
    problems.throw_if_any();
  }

  void check_savers(const std::vector<std::shared_ptr<Callback>>& callbacks) const {
    Problems problems;
    std::set<std::string> folders;
    for (std::size_t index = 0; index < callbacks.size(); ++index) {
      const auto* const saver = dynamic_cast<const Saver*>(callbacks[index].get());
      if (saver == nullptr || folders.insert(saver->folder()).second) continue;
      problems.add(recipe_.parts("callbacks").at(index)->where(),
                   "a second saver needs its own folder");
    }
    problems.throw_if_any();
  }

  const Recipe& recipe_;
  const Start start_;
  const ModelDescription pretrained_;
  const bool takes_weights_;
  mutable std::shared_ptr<const Tokenizer> tokenizer_;
};

void check_layout(const Recipe& recipe, const TrainerSetup& setup) {
  const std::optional<LayoutProblem> problem = problem_with_layout(setup);
  if (!problem) return;
  const Value* const value = recipe.resolved().find(problem->key);
  Problems problems;
  if (value != nullptr) problems.add(value->where, problem->message);
  problems.throw_if_any();
}

// For a Trainer that only uses the model.
void take_weights_only(TrainerSetup& setup, const fs::path& checkpoint) {
  setup.train_data = nullptr;
  setup.batch_source = nullptr;
  setup.run.dir.clear();
  setup.run.remote.clear();
  setup.run.resume = "auto";
  if (!checkpoint.empty()) setup.load = {.from = checkpoint, .weights_only = true};
}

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
  if (from.empty() && recipe.pretrained().empty()) return {};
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

TrainerSetup assemble_for_training(const Recipe& recipe, const Registry& registry,
                                   bool check_only) {
  refuse_idle_data_keys(recipe);
  Start start{checkpoint_to_load(recipe)};
  const bool has_family = recipe.task().config() != nullptr;
  if (!start.checkpoint.empty() || !recipe.pretrained().empty() || !has_family) {
    start.resumed = checkpoint_to_resume(recipe.settings.run);
  }
  start.skips_checksum = check_only && start.checkpoint.empty() && start.resumed.empty() &&
                         recipe.settings.run.remote.empty();
  const Assembler assembler(recipe, start);
  const AssembledData data = assembler.data();
  check_loaded_classes(recipe, data.labels);
  TrainerSetup setup = assembler.setup(data);
  assembler.add_callbacks_and_metrics(setup);
  setup.optimizer = assembler.build<Optimizer>("optimizer", setup);
  check_layout(recipe, setup);
  setup.schedule = assembler.build<Schedule>("scheduler", setup);
  if (registry.default_loggers) {
    std::ranges::move(registry.default_loggers(recipe.settings.log),
                      std::back_inserter(setup.callbacks));
  }
  setup.load = recipe.settings.load;
  setup.recipe.check_only = check_only;
  setup.recipe.text = to_toml(recipe.resolved());
  setup.recipe.compare = [&recipe](const fs::path& saved) {
    return compare_with_saved(recipe, saved);
  };
  setup.recipe.annotate =
      [input = TrainedInput::of_recipe(recipe.resolved()), type = recipe.part("model").type,
       keys = recipe.part("model").keys_to_store(),
       of_images = has_family ? FileMap() : files_for_inference(*data.train)](FileMap& files) {
        files.insert(of_images.begin(), of_images.end());
        record_trained_input(input, files);
        if (keys) tasks::store_task({type, *keys}, files);
      };
  return setup;
}

TrainerSetup assemble_data(const Recipe& recipe) {
  const Assembler assembler(recipe, {checkpoint_to_load(recipe)});
  return assembler.settings_with(assembler.data());
}

std::shared_ptr<const Tokenizer> assemble_tokenizer(const Recipe& recipe) {
  return Assembler(recipe, {checkpoint_to_load(recipe)}).tokenizer();
}

TrainerSetup assemble_for_evaluation(const Recipe& recipe, const fs::path& checkpoint) {
  std::vector<std::string> relevant = {"model.", "tokenizer."};
  // Cut from other data, the held-out samples may be ones that were trained on.
  if (recipe.holds_out()) relevant.emplace_back("data.train.");
  check_against_checkpoint(recipe, checkpoint, relevant);

  const Assembler assembler(recipe, {checkpoint, checkpoint});
  TrainerSetup setup = assembler.setup(assembler.data());
  assembler.add_callbacks_and_metrics(setup);
  // It names the turns, each of which is scored.
  setup.optimizer = assembler.build<Optimizer>("optimizer", setup);
  // The checkpoint may be another run's, or its run may have been moved.
  const fs::path its_run = checkpoint.empty()
                               ? checkpoint
                               : fs::weakly_canonical(checkpoint).parent_path().parent_path();
  const bool is_in_run = !its_run.empty() && RunFolder(its_run).holds_run();
  setup.recipe.scored_run = is_in_run ? its_run : recipe.settings.run.dir;
  take_weights_only(setup, checkpoint);
  return setup;
}

TrainerSetup assemble_for_prediction(const Recipe& recipe, const fs::path& checkpoint,
                                     const std::vector<std::string>& labels) {
  const Assembler assembler(recipe, {.checkpoint = checkpoint, .is_of_run = false});
  AssembledData no_data{.labels = assembler.labels()};
  if (!labels.empty()) no_data.labels.given = labels;
  TrainerSetup setup = assembler.setup(no_data);
  take_weights_only(setup, checkpoint);
  return setup;
}

fs::path choose_checkpoint(const Recipe& recipe, const fs::path& name) {
  const RunFolder folder(recipe.settings.run.dir);
  if (!name.empty()) {
    fs::path named = folder.locate(name);
    verify_checkpoint(named);
    return named;
  }
  if (const auto model = folder.holds_run() ? folder.model() : std::nullopt) return model->path;
  if (!recipe.pretrained().empty()) return {};
  throw InputError(std::format("{} has no checkpoint; train first, or name one with --checkpoint",
                               folder.path().string()));
}

}  // namespace tactus::detail
