#include "recipe/model_needs.h"

#include <algorithm>
#include <format>

#include "checkpoint/run_folder.h"
#include "core/strings.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tactus/pretrained/sentence_transformers.h"
#include "text/labels/class_matching.h"

namespace tactus::detail {
namespace {

LabelNames stored_labels(const ModelDescription& model, Targets targets) {
  LabelNames names{
      .pretrained = model.labels(),
      .has_trained_head = model.is_class(targets == Targets::Tags ? "TokenClassification"
                                                                  : "SequenceClassification")};
  if (targets == Targets::Class && !model.binary_classes().empty()) {
    names.pretrained = model.binary_classes();
  }
  // A config.json leaves these out.
  if (names.has_trained_head && names.pretrained.empty()) names.pretrained = {"LABEL_0", "LABEL_1"};
  return names;
}

bool wants_new_head(const Recipe& recipe) {
  const Value* const value = recipe.resolved().find("model.new_head");
  return value != nullptr && value->as<bool>() != nullptr && *value->as<bool>();
}

}  // namespace

LabelNames label_names_for(const Recipe& recipe, const BuildContext& context) {
  LabelNames names;
  if (!wants_new_head(recipe) || !context.checkpoint.empty()) {
    names = stored_labels(context.pretrained, context.targets);
  }
  // A run keeps the classes that it began with, whatever a later version would doubt in them.
  if (needs_labels(context.targets) && context.pretrained.files().empty() &&
      !recipe.settings.run.dir.empty()) {
    if (const auto own = newest_sound(RunFolder(recipe.settings.run.dir).checkpoints())) {
      names.pretrained = stored_labels(describe_source(own->path), context.targets).pretrained;
    }
  }
  if (const Value* const labels = recipe.resolved().find("model.labels")) {
    names.given = OptionType<std::vector<std::string>>::read(*labels);
  }
  names.matches_by_order = recipe.resolved().text_at("model.match_classes") == "order";
  return names;
}

Prompts prompts_for(const Recipe& recipe, const BuildContext& context) {
  if (context.targets != Targets::Texts) return {};
  Prompts prompts = embedding_steps(context.pretrained).prompts;
  prompts.query = recipe.resolved().text_at("model.query_prompt", prompts.query);
  prompts.document = recipe.resolved().text_at("model.document_prompt", prompts.document);
  return prompts;
}

void check_loaded_classes(const Recipe& recipe, const BuildContext& context) {
  const LoadOptions& load = recipe.settings.load;
  if (load.from.empty() || !load.ignore.empty()) return;
  if (wants_new_head(recipe)) {
    throw InputError(
        "model.new_head: load.from brings its own head; leave that out with load.ignore");
  }
  const auto& [ours, theirs, has_trained_head, matches_by_order] = context.labels;
  if (!has_trained_head || ours.size() != theirs.size() || matches_by_order || are_unnamed(ours) ||
      are_unnamed(theirs)) {
    return;
  }
  const std::vector<std::int64_t> places = places_by_name(ours, theirs);
  if (std::ranges::count(places, -1) == 0 && std::ranges::is_sorted(places)) return;
  throw InputError(std::format(
      "{} has the classes {}, and the model {}; name it in model.from, which matches classes by "
      "name, or set model.match_classes = \"order\" if those are the same in that order",
      load.from.string(), brief_list(theirs), brief_list(ours)));
}

}  // namespace tactus::detail
