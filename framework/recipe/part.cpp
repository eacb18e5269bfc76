#include "recipe/part.h"

#include <algorithm>
#include <format>

#include "config/toml.h"
#include "core/strings.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/config.h"
#include "tasks/model_files/stored_task.h"

namespace tactus::detail {

namespace {

std::vector<std::string> types_for_images(const Slot& slot) {
  std::vector<std::string> types;
  for (const CatalogEntry& entry : slot.catalog.entries()) {
    if (Catalog<Model, Task>::blueprint(entry)->takes_images()) types.push_back(entry.type);
  }
  return types;
}

ModelDescription description_of_source(const Value* from) {
  try {
    if (from != nullptr) return describe_source(OptionType<ModelSource>::read(*from));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the key `from` reports it
  }
  return {};
}

}  // namespace

std::vector<std::string> Slot::types() const {
  std::vector<std::string> all = catalog.types();
  for (const ModelName& each : kModelNames) {
    const std::string name(each.name);
    if (catalog.find(name) == nullptr && entry_for(name) != nullptr) all.push_back(name);
  }
  return all;
}

const CatalogEntry* Slot::entry_for(const std::string& type) const {
  const CatalogEntry* const own = catalog.find(type);
  return own != nullptr || families == nullptr ? own : catalog.find_bundled(task_named(type));
}

std::vector<Slot> slots_of(const Registry& registry) {
  using Kind = Slot::Kind;
  return {
      {"model", Kind::Single, registry.models, "The model and its task.", &registry.families},
      {"tokenizer", Kind::Single, registry.tokenizers, "How text becomes tokens."},
      {"data.train", Kind::TrainingData, registry.datasets, "The data to train on."},
      {"evaluators", Kind::Evaluator, registry.datasets,
       "Data to evaluate on, with the types and keys of [data.train]. Keys other than `files` and "
       "`split` "
       "default to their values there. [data.eval] is short for an entry named `eval`."},
      {"metrics", Kind::Entry, registry.metrics,
       "What evaluations report besides the model's own metrics, each under its `name`."},
      {"rewards", Kind::Entry, registry.rewards,
       "What scores the answers of a model that learns from rewards. Their weighted sum counts."},
      {"optimizer", Kind::Single, registry.optimizers, "How gradients change the weights."},
      {"scheduler", Kind::Single, registry.schedules,
       "How the learning rate changes after its warm-up."},
      {"algorithms", Kind::Entry, registry.algorithms, "Methods that change training, in order."},
      {"callbacks", Kind::Entry, registry.callbacks, "What watches and saves the run, in order."},
  };
}

Part::Part(const Slot& slot) : slot(slot), type(slot.catalog.default_type()) {
  Option& type_option = options.add("type", type, "Which of the registered types.");
  if (type.empty()) type_option.by_default("required");
  if (slot.path == "model" || slot.path == "optimizer") type_option.fixed();

  if (slot.is_list()) {
    options.add("name", name, "How `--set` and `extends` find the entry.").by_default("its type");
    options.add("enabled", enabled, "`false` turns the entry off.");
  }
  if (slot.kind == Slot::Kind::Evaluator) {
    options.add("interval", interval, "How often to evaluate.").by_default("`train.eval_interval`");
    options
        .add("max_batches", max_batches,
             "Score only this many batches of `train.batch_size`, from the start of the data.")
        .at_least(1)
        .by_default("all");
    options
        .add("write_rows", write_rows,
             "For a benchmark: write each row's result to `scores/NAME-BATCH.jsonl` in `run.dir`.")
        .by_default("`false`");
  }
  if (slot.path == "rewards") options.add("weight", weight, "Its factor in the sum of rewards.");
  if (slot.kind == Slot::Kind::TrainingData) {
    options
        .add("held_out", held_out,
             "The share of rows to set aside for evaluation, if the recipe has no evaluator but "
             "benchmarks.")
        .at_least(0)
        .below(1);
    options.add("stratify", stratify, "Hold out that share of each class.").by_default("`false`");
  }
}

bool Part::has_family() const {
  return slot.families != nullptr && blueprint<Task>()->config() != nullptr;
}

void Part::choose_type(const CatalogEntry& entry) {
  is_saver = entry.is_saver;
  is_benchmark = entry.is_benchmark;
  blueprint_ = entry.blueprint();
  if (!has_family()) return;
  options
      .add("family", family,
           "The architecture, by its `model_type`. Its keys go in this table too.")
      .fixed()
      .by_default("that of `from`, or else the first family");
}

bool Part::choose_family(const Value& table, Problems& problems) {
  const Value* const given = table.find("family");
  const Value* const from = table.find("from");
  try {
    const ModelName* const named = model_name(type);
    if (given != nullptr) {
      family = OptionType<std::string>::read(*given);
    } else {
      family = named != nullptr ? named->family
                                : slot.families->of(description_of_source(from)).model_type;
    }
    if (named != nullptr && family != named->family) {
      throw InputError(std::format(R"(the type "{}" is of the family "{}")", type, named->family));
    }
    const tasks::Families::Entry* const entry = slot.families->find(family);
    if (entry == nullptr) {
      throw InputError(std::format("unknown value \"{}\"{}", family,
                                   suggestion(family, slot.families->model_types())));
    }
    const std::shared_ptr<tasks::Family> made = entry->make();
    if (made->reads_images() && !blueprint<Task>()->takes_images()) {
      throw InputError(std::format(
          R"(the family "{}" reads images, and the type "{}" needs text; the types for images are: {})",
          family, type, join(types_for_images(slot), ", ")));
    }
    blueprint<Task>()->set_family(made);
    return true;
  } catch (const InputError& error) {
    const Value* const cause = given != nullptr ? given : from;
    problems.add((cause != nullptr ? *cause : table).where,
                 std::format("{}: {}", cause != nullptr ? cause->key : "family", error.what()));
    return false;
  }
}

std::optional<Task::Keys> Part::keys_to_store() const {
  if (!has_family() || slot.entry_for(type)->is_bundled) return {};
  tasks::Config config = *blueprint<Task>()->config();
  Value own = options.write();
  for (const std::string& key : OptionSet::of(config).keys()) own.erase(key);
  Task::Keys keys;
  for (const Value& value : own.items) {
    if (value.key != "type" && value.key != "family") keys[value.key] = to_inline_toml(value);
  }
  return keys;
}

Value Part::with_stored_keys(Value table, Problems& problems) const {
  if (!has_family() || slot.entry_for(type)->is_bundled || table.find("from") == nullptr) {
    return table;
  }
  const Location where = table.find("from")->where;
  try {
    const auto stored = tasks::stored_task(description_of_source(table.find("from")));
    if (!stored || stored->type != type) return table;
    for (const auto& [key, text] : stored->keys) {
      if (table.find(key) == nullptr) table.set(key, parse_flag_value(text, where));
    }
  } catch (const InputError& error) {
    problems.add(where, std::format("from: {}", error.what()));
  }
  return table;
}

void Part::read(const Value& table, Problems& problems, Defaults defaults) {
  // `--set callbacks.NAME.key=...` makes an entry that has only a name.
  const bool named_by_type = slot.kind == Slot::Kind::Entry && table.find("type") == nullptr;
  const Value* const naming = table.find(named_by_type ? "name" : "type");
  if (naming != nullptr) type = table.text_at(naming->key, naming->describe());
  name = table.text_at("name", type);

  if (const CatalogEntry* const entry = slot.entry_for(type)) {
    choose_type(*entry);
    if (has_family() && !choose_family(table, problems)) return;
    declare_own_keys();
  } else if (table.is_table()) {
    const std::string cause = naming != nullptr
                                  ? std::format("unknown type \"{}\" in {}", type, slot.title())
                                  : slot.title() + " needs the key \"type\"";
    problems.add((naming != nullptr ? *naming : table).where,
                 cause + suggestion(type, slot.types()));
    return;
  }
  if (defaults == Defaults::Former) options.restore_former_defaults();
  default_values = options.write();
  // An entry that is off is not checked, so that its files need not exist.
  const Value* const switch_value = slot.is_list() ? table.find("enabled") : nullptr;
  if (switch_value != nullptr && switch_value->as<bool>() != nullptr &&
      !*switch_value->as<bool>()) {
    if (naming == nullptr && table.find("files") == nullptr) {
      problems.add(table.where,
                   std::format("{} has no entry \"{}\" to turn off", slot.title(), name));
    }
    Problems ignored;
    options.read(table, slot.title(), ignored, defaults);
    return;
  }
  options.read(with_stored_keys(table, problems),
               table.key == "eval" ? "[data.eval]" : slot.title(), problems, defaults);
}

}  // namespace tactus::detail
