#include "recipe/recipe.h"

#include <algorithm>
#include <format>
#include <map>

#include "config/layering.h"
#include "config/toml.h"
#include "core/strings.h"
#include "interop/import/source.h"
#include "recipe/default_saver.h"
#include "recipe/implied_data_types.h"
#include "recipe/plugins/named_plugins.h"
#include "recipe/portable_paths.h"
#include "recipe/recipe_defaults.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/config.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

Value member_or_empty(const Value& tree, const std::string& path) {
  const Value* const member = tree.find(path);
  return member != nullptr ? *member : Value{.where = tree.where};
}

// An evaluator cuts its text as the training data is cut, unless it says otherwise.
// Of a mix, that is as its first source is.
Value with_inherited_keys(Value evaluator, Value training, const Slot& slot) {
  if (const Value* const sources = training.find("sources");
      sources != nullptr && !sources->items.empty() && evaluator.find("files") != nullptr) {
    const Value first = sources->items.front();
    training.erase("type");
    if (first.is_table()) overlay(training, first, {});
  }
  const std::string type = training.text_at("type", slot.catalog.default_type());
  // Another split of the same files.
  if (const Value* const files = training.find("files"); files != nullptr &&
                                                         evaluator.find("split") != nullptr &&
                                                         evaluator.find("files") == nullptr) {
    evaluator.set("files", *files);
  }
  if (evaluator.find("files") == nullptr && evaluator.find("type") == nullptr) return evaluator;
  if (!evaluator.is_table() || !training.is_table() || evaluator.text_at("type", type) != type) {
    return evaluator;
  }
  const CatalogEntry* const entry = slot.catalog.find(type);
  if (entry == nullptr) return evaluator;

  OptionSet options;
  const auto blueprint = entry->blueprint();
  blueprint->declare(options);
  std::vector<std::string> keys = options.keys();
  keys.emplace_back("type");
  for (const std::string& key : keys) {
    const Value* const inherited = training.find(key);
    if (key != "files" && key != "split" && inherited != nullptr &&
        evaluator.find(key) == nullptr) {
      evaluator.set(key, *inherited);
    }
  }
  return evaluator;
}

void check_iterations_exist(const OptionSet& options, Problems& problems) {
  const Value values = options.write();
  for (const OptionSummary& option : options.summaries()) {
    const Value* const value = values.find(option.key);
    if (value == nullptr || option.type.find("time") == std::string::npos) continue;
    if (to_inline_toml(*value).find("iter") == std::string::npos) continue;
    problems.add(value->where, option.key + ": a time in iter needs train.iteration_length");
  }
}

void drop_unknown_callbacks(Value& tree, const Registry& registry) {
  Value* const callbacks = tree.find("callbacks");
  if (callbacks == nullptr || !callbacks->is_list()) return;
  std::erase_if(callbacks->items, [&](const Value& entry) {
    const std::string type = entry.text_at("type");
    if (type.empty() || registry.callbacks.find(type) != nullptr) return false;
    log::warning("going on without the callback \"{}\", which this program does not have", type);
    return true;
  });
}

// Whatever their files are named.
void imply_prompts(Value& tree, const Registry& registry) {
  const CatalogEntry* const task = registry.models.find(tree.text_at("model.type"));
  Value* const training = tree.find("data.train");
  if (task == nullptr || training == nullptr || !training->is_table() ||
      training->find("type") != nullptr ||
      !Catalog<Model, Task>::blueprint(*task)->takes_rewards()) {
    return;
  }
  training->set("type", {.content = std::string("prompts"), .where = training->where});
}

// A recipe that names no type of tokenizer gets that of its pretrained model.
Value with_tokenizer_type(Value tokenizer, const Value& tree) {
  const Value* from = tree.find("model.from");
  if (from == nullptr) from = tree.find("load.from");
  if (from == nullptr || !tokenizer.is_table() || tokenizer.find("type") != nullptr ||
      tokenizer.find("vocab") != nullptr) {
    return tokenizer;
  }
  try {
    const auto source = OptionType<ModelSource>::read(*from);
    if (source.is_on_hub() && tree.find("model.from") == nullptr) return tokenizer;
    if (const auto type = tokenizer_type_of(describe_source(source))) {
      tokenizer.set("type", {.content = *type, .where = from->where});
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the model reports it
  }
  return tokenizer;
}

}  // namespace

std::deque<Settings::Table> Settings::tables() {
  std::deque<Table> all;
  all.push_back({"run", "Where and how to run.", OptionSet::of(run)});
  all.push_back({"train", "The length of the run and of its batches.", OptionSet::of(train)});
  all.push_back(
      {"distributed", "How several processes share the work.", OptionSet::of(distributed)});
  all.push_back({"loss_scaler", "How the loss is scaled in `fp16`.", OptionSet::of(loss_scaler)});
  all.push_back({"recovery", "What becomes of a step whose loss or gradient is bad.",
                 OptionSet::of(recovery)});
  all.push_back(
      {"load", "Begin a new run from all or part of another's checkpoint.", OptionSet::of(load)});
  all.push_back({"log", "Messages and progress.", OptionSet::of(log)});
  return all;
}

Recipe::Recipe(const RecipeSource& source, const Registry& registry)
    : registry_(registry), tables_(settings.tables()) {
  Value tree = read_recipe_tree(source, problems_);
  defaults_ = defaults_for(tree);
  add_data_type_of_task(tree, registry);
  if (defaults_ == Defaults::Current && registry.datasets.default_type() == "text") {
    imply_prompts(tree, registry);
    add_implied_data_types(tree);
  }
  given_ = tree;
  if (source.skips_unknown_callbacks) drop_unknown_callbacks(tree, registry);
  add_default_saver(tree, registry);

  std::vector<std::string> known = {"extends", "plugins"};
  for (auto& [key, summary, options] : tables_) {
    options.read(member_or_empty(tree, key), "[" + key + "]", problems_, defaults_);
    known.push_back(key);
  }
  for (const Slot& slot : slots_of(registry)) {
    read_slot(slot, tree);
    known.push_back(split(slot.path, '.').front());
  }
  check_keys(tree, "the recipe", known);
  check_keys(member_or_empty(tree, "data"), "[data]", {"train", "eval"});
  if (const Value* const late = tree.find("extends")) {
    problems_.add(late->where, "extends belongs in the file");
  }
  check_entries();
  review(tree, source.skips_unknown_callbacks);
}

Recipe::Recipe(const Value& tree, const Registry& registry) : registry_(registry) {
  for (const Slot& slot : slots_of(registry)) {
    if (slot.path == "model" || slot.path == "tokenizer") read_slot(slot, tree);
    if (slot.path != "algorithms") continue;
    const Value algorithms = member_or_empty(tree, slot.path);
    for (const Value& entry : algorithms.items) {
      const CatalogEntry* const type = slot.catalog.find(entry.text_at("type"));
      if (type != nullptr && type->changes_model) parts_.emplace_back(slot).read(entry, problems_);
    }
  }
  review(tree, /*is_only_used=*/true);
}

void Recipe::read_slot(const Slot& slot, const Value& tree) {
  Value given = member_or_empty(tree, slot.path);
  if (!slot.is_list()) {
    if (slot.path == "tokenizer") given = with_tokenizer_type(given, tree);
    parts_.emplace_back(slot).read(given, problems_, defaults_);
  } else if (given.is_list()) {
    const bool inherits = slot.kind == Slot::Kind::Evaluator;
    Value training = member_or_empty(tree, "data.train");
    // Words and answers that are cut off would not count against the model.
    if (inherits && defaults_ == Defaults::Current && traits().splits_rows) {
      training.erase("too_long");
    }
    for (const Value& entry : given.items) {
      parts_.emplace_back(slot).read(inherits ? with_inherited_keys(entry, training, slot) : entry,
                                     problems_, defaults_);
    }
  } else if (tree.find(slot.path) != nullptr) {
    problems_.add(given.where, std::format("{} is a list of tables; begin each entry with {}",
                                           slot.path, slot.title()));
  }
}

void Recipe::check_keys(const Value& table, std::string_view title,
                        const std::vector<std::string>& known) {
  if (!table.is_table()) return;
  for (const Value& member : table.items) {
    if (std::ranges::find(known, member.key) != known.end()) continue;
    problems_.add(member.where, std::format("unknown key \"{}\" in {}{}", member.key, title,
                                            suggestion(member.key, known)));
  }
}

void Recipe::check_entries() {
  std::set<std::string> paths;
  for (const Part& part : parts_) {
    const Value values = part.options.write();
    if (!paths.insert(part.path()).second) {
      problems_.add(values.where,
                    std::format("two entries of {} are named \"{}\"; give each its own name",
                                part.slot.title(), part.name));
    }
    if (!part.enabled) continue;
    if (part.is_benchmark && part.slot.kind == Slot::Kind::TrainingData) {
      problems_.add(values.where,
                    std::format(R"(the type "{}" scores a model and cannot train one; put it in )"
                                "[[evaluators]]",
                                part.type));
    }
    if (!settings.train.iteration_length) check_iterations_exist(part.options, problems_);
  }
  if (settings.train.iteration_length) return;
  for (const auto& table : tables_) check_iterations_exist(table.options, problems_);
}

void Recipe::resolve() {
  resolved_ = {};
  if (!registry_.plugins.empty()) {
    resolved_.set(
        "plugins",
        OptionType<std::vector<std::filesystem::path>>::write(registry_.plugins).value_or(Value()));
  }
  for (const auto& [key, summary, options] : tables_) resolved_.set(key, options.write());
  for (const Part& part : parts_) {
    if (part.slot.path == "tokenizer" && reads_images()) continue;
    const std::string top = split(part.slot.path, '.').front();
    if (resolved_.find(top) == nullptr) {
      resolved_.set(top, part.slot.is_list() ? Value{Value::List{}} : Value{});
    }
    Value& place = *resolved_.find(top);
    if (part.slot.is_list()) {
      place.items.push_back(part.options.write());
    } else if (part.slot.kind == Slot::Kind::TrainingData) {
      place.set("train", part.options.write());
    } else {
      resolved_.set(top, part.options.write());
    }
  }
  make_paths_portable(resolved_, registry_);
}

SampleTraits Recipe::traits() const {
  const Task* const known = part("model").blueprint<Task>();
  return (known != nullptr ? known->samples() : sample_builder(Targets::None))->traits();
}

bool Recipe::reads_images() const {
  const Task* const known = part("model").blueprint<Task>();
  const tasks::Config* const config = known != nullptr ? known->config() : nullptr;
  return config != nullptr && config->family && config->family->reads_images();
}

ModelSource Recipe::pretrained() const {
  return task().config() != nullptr ? task().config()->from : ModelSource();
}

bool Recipe::holds_out() const {
  return part("data.train").held_out > 0 &&
         std::ranges::all_of(parts("evaluators"), &Part::is_benchmark);
}

std::string Recipe::first_evaluator() const {
  const std::vector<const Part*> evaluators = parts("evaluators");
  if (!holds_out() && !evaluators.empty()) return evaluators.front()->name;
  return std::ranges::count(evaluators, "eval", &Part::name) > 0 ? "held_out" : "eval";
}

std::vector<TextDatasetOptions> Recipe::corpus() const {
  if (parts("data.train").empty()) return {};
  const Part& training = part("data.train");
  if (auto stated = training.blueprint<DataBlueprint>()->corpus()) return std::move(*stated);
  // A Dataset that is registered by itself can say so only by having this key.
  const Value* const files = resolved_.find("data.train.files");
  if (files == nullptr) return {};
  return {{.files = OptionType<std::vector<std::filesystem::path>>::read(*files)}};
}

// After the model's reviews, which take its sizes from `from`, and before those of the rest.
void Recipe::fit_data_to_model() {
  DataUse use{.samples = sample_builder(Targets::None)->traits(),
              .has_sequences = part("tokenizer").type == "iupac"};
  if (problems_.count() == 0) use.samples = traits();
  if (problems_.count() == 0 && task().config() != nullptr) {
    const std::int64_t positions = task().config()->family->longest_sample();
    use.longest_sample = std::min(task().stated_length().value_or(positions), positions);
  }
  for (const Part& each : parts_) {
    use.is_scored = each.slot.kind == Slot::Kind::Evaluator;
    const bool is_data = use.is_scored || each.slot.kind == Slot::Kind::TrainingData;
    if (is_data && each.blueprint<DataBlueprint>() != nullptr) {
      each.blueprint<DataBlueprint>()->fit_to(use);
    }
  }
  resolve();
}

// A family reads either text or images. A program's own models and datasets may do anything.
void Recipe::check_kind_of_input(const Value& tree) {
  const Task* const known = part("model").blueprint<Task>();
  if (known == nullptr || known->config() == nullptr || !known->config()->family) return;
  const std::string fact = std::format(R"(the family "{}" reads {})", part("model").family,
                                       reads_images() ? "images" : "text");
  if (const Value* const table = tree.find("tokenizer"); table != nullptr && reads_images()) {
    problems_.add(table->where, "[tokenizer] has no effect, since " + fact);
  }
  for (const char* const slot : {"data.train", "evaluators"}) {
    for (const Part* const data : parts(slot)) {
      const CatalogEntry* const entry = data->slot.entry_for(data->type);
      if (entry == nullptr || !entry->is_bundled || (data->type == "images") == reads_images()) {
        continue;
      }
      problems_.add(
          data->where(),
          std::format(R"({} is of the type "{}", and {}; {})", data->slot.title(), data->type, fact,
                      reads_images() ? R"(give it type = "images")"
                                     : "name one that reads images in model.family"));
    }
  }
}

void Recipe::check_rewards() {
  const Task* const known = part("model").blueprint<Task>();
  if (known == nullptr || known->takes_rewards()) return;
  for (const Part* const reward : parts("rewards")) {
    problems_.add(reward->where(),
                  std::format(R"([[rewards]] has no effect, since the type "{}" of [model] does )"
                              "not learn from rewards",
                              part("model").type));
  }
}

// Training without one could mean another component of the same name.
void Recipe::check_plugins(const Value& tree, bool is_only_used) {
  const Value* const listed = tree.find("plugins");
  if (listed == nullptr) return;
  if (registry_.plugins.size() >= (listed->is_list() ? listed->items.size() : 1)) return;
  if (is_only_used && problems_.count() == 0) return;
  const auto model = stored_with(listed->where.source);
  problems_.add(
      listed->where,
      std::format(
          "plugins: a recipe that is stored with {} loads no code by itself; if you trust {}, "
          "name each file with --plugin",
          model ? model->string() : "a run or a model", to_inline_toml(*listed)));
}

void Recipe::review(const Value& tree, bool is_only_used) {
  resolve();
  for (const auto& table : tables_) table.options.run_reviews(resolved_, problems_);
  for (const Part& part : parts_) {
    if (part.enabled) part.options.run_reviews(resolved_, problems_);
    if (part.slot.path == "model") fit_data_to_model();
  }
  check_kind_of_input(tree);
  check_rewards();
  check_plugins(tree, is_only_used);
  problems_.throw_if_any();
  // Reviews fill in values, such as sizes from a pretrained model.
  resolve();
}

std::vector<const Part*> Recipe::parts(std::string_view slot) const {
  std::vector<const Part*> found;
  for (const Part& part : parts_) {
    if (part.slot.path == slot && part.enabled) found.push_back(&part);
  }
  return found;
}

std::set<std::string> Recipe::keys_at_default() const {
  const std::map<std::string, std::string> given = flattened(given_);
  std::set<std::string> keys;
  for (const Part& part : parts_) {
    std::map<std::string, std::string> defaults = flattened(part.default_values);
    for (const auto& [key, text] : flattened(part.options.write())) {
      std::string path = part.path() + "." + key;
      if (!given.contains(path) || defaults[key] == text) keys.insert(std::move(path));
    }
  }
  return keys;
}

std::set<std::string> Recipe::fixed_keys() const {
  std::set<std::string> keys;
  const auto add = [&](const std::string& path, const OptionSet& options) {
    for (const OptionSummary& option : options.summaries()) {
      if (option.fixed) keys.insert(path + "." + option.key);
    }
  };
  for (const auto& table : tables_) add(table.key, table.options);
  for (const Part& part : parts_) add(part.path(), part.options);
  return keys;
}

}  // namespace tactus::detail
