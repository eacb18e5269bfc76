#include "tasks/model_files/recognition.h"

#include <format>
#include <ranges>

#include "tactus/core/errors.h"
#include "tasks/model_files/config_file.h"

namespace tactus::tasks {

RecognizedTask task_of(const detail::ModelDescription& model, const Catalog<Model, Task>& tasks,
                       const Families& families) {
  std::shared_ptr<Family> family = families.of(model).make();
  if (model.has("config.json")) family = described_by(family, model).family;
  for (const detail::CatalogEntry& entry : std::views::reverse(tasks.entries())) {
    std::optional<Task::Keys> keys =
        Catalog<Model, Task>::blueprint(entry)->recognize(model, *family);
    if (!keys) continue;
    if (tasks.find(entry.type) == &entry) return {entry.type, std::move(*keys)};
    throw InputError(std::format(
        R"(the model is a "{}", and this program has a type of its own by that name)", entry.type));
  }
  throw InputError("this program has no task for a model in Hugging Face's layout");
}

LabelNames stored_labels(const detail::ModelDescription& model, LabelKind kind) {
  LabelNames names{.pretrained = model.labels(),
                   .has_trained_head =
                       model.is_class(kind == LabelKind::WordClasses ? "TokenClassification"
                                                                     : "SequenceClassification")};
  if (kind == LabelKind::Class && !model.binary_classes().empty()) {
    names.pretrained = model.binary_classes();
  }
  // A config.json leaves these out.
  if (names.has_trained_head && names.pretrained.empty()) names.pretrained = {"LABEL_0", "LABEL_1"};
  return names;
}

}  // namespace tactus::tasks
