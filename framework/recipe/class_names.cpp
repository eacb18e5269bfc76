#include "recipe/class_names.h"

#include <algorithm>
#include <format>

#include "checkpoint/run_folder.h"
#include "core/strings.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tasks/model_files/recognition.h"
#include "text/labels/class_matching.h"

namespace tactus::detail {

LabelNames label_names_for(const Recipe& recipe, const ModelDescription& pretrained,
                           bool loads_checkpoint) {
  const Task::Classes chosen = recipe.task().classes();
  const SampleTraits traits = recipe.traits();
  LabelNames names;
  if (!chosen.has_new_head || loads_checkpoint) {
    names = tasks::stored_labels(pretrained, traits.labels);
  }
  // A run keeps the classes that it began with, whatever a later version would doubt in them.
  if (traits.names_outputs() && pretrained.files().empty() && !recipe.settings.run.dir.empty()) {
    if (const auto own = newest_sound(RunFolder(recipe.settings.run.dir).checkpoints())) {
      names.pretrained = tasks::stored_labels(describe_source(own->path), traits.labels).pretrained;
    }
  }
  names.given = chosen.names;
  names.matches_by_order = chosen.match_by_order;
  return names;
}

void check_loaded_classes(const Recipe& recipe, const LabelNames& labels) {
  const LoadOptions& load = recipe.settings.load;
  if (load.from.empty() || !load.ignore.empty()) return;
  if (recipe.task().classes().has_new_head) {
    throw InputError(
        "model.new_head: load.from brings its own head; leave that out with load.ignore");
  }
  const auto& [ours, theirs, has_trained_head, matches_by_order] = labels;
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
