#include "tasks/model_files/recognition.h"

#include <format>
#include <ranges>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tasks/model_files/config_file.h"
#include "tasks/model_files/stored_task.h"

namespace tactus::tasks {

RecognizedTask task_of(const detail::ModelDescription& model, const Catalog<Model, Task>& tasks,
                       const Families& families) {
  std::shared_ptr<Family> family = families.of(model).make();
  if (model.has("config.json")) family = described_by(family, model).family;
  if (std::optional<RecognizedTask> stored = stored_task(model)) {
    if (const auto* const own = tasks.find(stored->type); own != nullptr && !own->is_bundled) {
      return std::move(*stored);
    }
    throw InputError(std::format(
        "{}: the model is of the task {}, which this program lacks; name its plugin with --plugin",
        model.at("config.json").origin, detail::excerpt(stored->type)));
  }
  for (const detail::CatalogEntry& entry : std::views::reverse(tasks.entries())) {
    const std::shared_ptr<const Task> task = Catalog<Model, Task>::blueprint(entry);
    if (family->reads_images() && !task->takes_images()) continue;
    std::optional<Task::Keys> keys = task->recognize(model, *family);
    if (!keys) continue;
    if (tasks.find(entry.type) == &entry) return {entry.type, std::move(*keys)};
    throw InputError(std::format(
        R"(the model is a "{}", and this program has a type of its own by that name)", entry.type));
  }
  throw InputError("this program has no task for a model in Hugging Face's layout");
}

LabelNames stored_labels(const detail::ModelDescription& model, LabelKind kind) {
  LabelNames names{.pretrained = model.labels(),
                   .has_trained_head = kind == LabelKind::WordClasses
                                           ? model.is_class("TokenClassification")
                                           : model.is_class("SequenceClassification") ||
                                                 model.is_class("ImageClassification")};
  if (kind == LabelKind::Class && !model.binary_classes().empty()) {
    names.pretrained = model.binary_classes();
  }
  // A config.json leaves these out.
  if (names.has_trained_head && names.pretrained.empty()) names.pretrained = {"LABEL_0", "LABEL_1"};
  return names;
}

}  // namespace tactus::tasks
