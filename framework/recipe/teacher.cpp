#include "recipe/teacher.h"

#include <format>

#include "checkpoint/run_folder.h"
#include "core/json.h"
#include "recipe/assembly.h"
#include "recipe/image_teacher.h"
#include "recipe/model_choice.h"
#include "tactus/data/dataset.h"
#include "tactus/tasks/task_model.h"

namespace tactus::detail {
namespace {

// A sample of several texts may be longer than `max_length`, which none of them is.
bool has_sample_over(const Dataset& data, std::int64_t tokens) {
  const auto may_be_over = [&](const SourceSummary& source) { return source.max_length > tokens; };
  if (std::ranges::none_of(data.source_summaries(), may_be_over)) return false;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    if (data.tokens_in(index) > tokens) return true;
  }
  return false;
}

void check_fit(const tasks::TaskModel& teacher, const Dataset* data,
               const std::vector<std::string>& labels, const std::string& name) {
  const std::size_t own = std::max<std::size_t>(1, labels.size());
  if (const std::size_t count = teacher.label_names().size(); count > 0 && count != own) {
    throw InputError(
        std::format("the teacher {} has {} outputs, and the model {}", name, count, own));
  }
  if (data != nullptr && !teacher.preprocessing() &&
      has_sample_over(*data, teacher.longest_sample({}))) {
    throw InputError(std::format("the teacher {} takes {} tokens, fewer than data.train.max_length",
                                 name, teacher.longest_sample({})));
  }
}

// A teacher's run once stood for its newest checkpoint, and not for its best.
ModelSource as_run_began(const ModelSource& source, const Recipe& student) {
  if (student.settings.run.defaults != 1 || source.is_on_hub() || source.is_in_bucket()) {
    return source;
  }
  const RunFolder folder(source.to_string());
  return folder.holds_run() ? ModelSource(folder.locate("latest")) : source;
}

// The teacher reads the student's tokens.
void check_prompts(const Prompts& teacher, const Prompts& student, const std::string& name) {
  if (teacher == student) return;
  if (teacher.query == student.query && teacher.document == student.document) {
    throw InputError(std::format(
        "the teacher {} and the model differ in do_lower_case or in their modality_config", name));
  }
  throw InputError(
      std::format("the teacher {} needs its prompts; set model.query_prompt = {} and "
                  "model.document_prompt = {}",
                  name, json_line(teacher.query), json_line(teacher.document)));
}

}  // namespace

std::shared_ptr<Model> build_teacher(const Recipe& student, const std::vector<std::string>& labels,
                                     const Prompts& prompts,
                                     const std::optional<images::Preprocessing>& preprocessing,
                                     const std::shared_ptr<const Dataset>& data,
                                     const ModelSource& source) {
  const Registry& registry = student.registry();
  const std::string name = source.to_string();
  const Task& task = student.task();
  const std::string own_type = task_named(student.part("model").type);
  Value tree = recipe_with_model(registry, as_run_began(source, student), {});
  Value& model = *tree.find("model");
  const std::string type = task.teacher_type(own_type, model.text_at("type"));
  if (type.empty()) {
    throw InputError(std::format("the teacher {} is a {}, and the model a {}", name,
                                 model.text_at("type"), own_type));
  }
  // The keys that its files imply are those of another type.
  if (type != model.text_at("type")) {
    std::erase_if(model.items, [](const Value& item) { return item.key != "from"; });
    model.set("type", {.content = type, .where = model.where});
  }
  const Recipe recipe = Recipe::for_prediction(tree, registry);
  if (recipe.reads_images() != student.reads_images()) {
    throw InputError(std::format("the teacher {} reads {}, and the model does not", name,
                                 recipe.reads_images() ? "images" : "text"));
  }
  task.configure_teacher(*recipe.part("model").blueprint<Task>());
  std::shared_ptr<Model> teacher = assemble_for_prediction(recipe, {}, labels).model;
  if (const auto* const bundled = dynamic_cast<const tasks::TaskModel*>(teacher.get())) {
    check_fit(*bundled, data.get(), labels, name);
    check_prompts(bundled->prompts(), prompts, name);
    const std::optional<images::Preprocessing>& own = bundled->preprocessing();
    if (own && preprocessing) return with_converted_pixels(teacher, *own, *preprocessing);
  }
  return teacher;
}

}  // namespace tactus::detail
