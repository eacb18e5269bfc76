#include "recipe/teacher.h"

#include <format>

#include "checkpoint/run_folder.h"
#include "core/json.h"
#include "recipe/assembly.h"
#include "recipe/model_choice.h"
#include "tactus/data/dataset.h"
#include "tactus/tasks/encoder.h"

namespace tactus::detail {
namespace {

std::string task_named(const std::string& type, const Registry& registry) {
  const CatalogEntry* const entry = registry.models.find(type);
  if (type == "bert_pretraining") return "masked_lm";
  return entry != nullptr && !entry->task.empty() ? entry->task : type;
}

bool has_sample_over(const Dataset& data, std::int64_t tokens) {
  for (std::int64_t index = 0; index < data.size(); ++index) {
    if (data.tokens_in(index) > tokens) return true;
  }
  return false;
}

void check_fit(const tasks::TaskModel& teacher, const Value& student, const Dataset* data,
               const std::vector<std::string>& labels, const std::string& name) {
  const std::size_t own = std::max<std::size_t>(1, labels.size());
  if (const std::size_t count = teacher.label_names().size(); count > 0 && count != own) {
    throw InputError(
        std::format("the teacher {} has {} outputs, and the model {}", name, count, own));
  }
  const Value* const length = student.find("data.train.max_length");
  if (length != nullptr && OptionType<std::int64_t>::read(*length) > teacher.longest_sample({}) &&
      (data == nullptr || has_sample_over(*data, teacher.longest_sample({})))) {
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
                                     const std::shared_ptr<const Dataset>& data,
                                     const ModelSource& source) {
  const Registry& registry = student.registry();
  const std::string name = source.to_string();
  const std::string task = task_named(student.part("model").type, registry);
  Value tree = recipe_with_model(registry, as_run_began(source, student),
                                 {.embeddings = task == "embedder"});
  Value& model = *tree.find("model");
  const std::string own_task = task_named(model.text_at("type"), registry);
  // A reranker's files do not say how its one output was trained.
  const bool is_reranker =
      own_task == "regressor" && student.resolved().text_at("model.problem_type") == "binary";
  if (task != "embedder" && own_task != task && !is_reranker) {
    throw InputError(
        std::format("the teacher {} is a {}, and the model a {}", name, own_task, task));
  }
  if (is_reranker || task == "embedder") model.set("type", {.content = task, .where = model.where});
  for (const char* const key :
       {"problem_type", "isolate_documents", "match_classes", "query_prompt", "document_prompt"}) {
    if (const Value* const value = student.resolved().find("model")->find(key)) {
      model.set(key, *value);
    }
  }

  const std::shared_ptr<Model> teacher =
      assemble_for_prediction(Recipe::for_prediction(tree, registry), {}, labels).model;
  if (const auto* const bundled = dynamic_cast<const tasks::TaskModel*>(teacher.get())) {
    check_fit(*bundled, student.resolved(), data.get(), labels, name);
  }
  if (const auto* const encoder = dynamic_cast<const tasks::Encoder*>(teacher.get())) {
    check_prompts(encoder->prompts(), prompts, name);
  }
  return teacher;
}

}  // namespace tactus::detail
