#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tasks/classifier.h"
#include "tasks/bundled.h"
#include "tasks/common/headed_task.h"

namespace tactus::tasks {
namespace {

class ClassifierTask final : public HeadedTask<ClassifierOptions> {
 public:
  Samples samples() const override {
    return options().problem_type == ProblemType::MultiLabel ? multi_label_samples()
                                                             : class_samples();
  }

  bool takes_images() const override { return true; }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& family) const override {
    if (!model.is_class("SequenceClassification") && !family.reads_images()) return {};
    if (model.json("config.json")["problem_type"] != "multi_label_classification") return Keys();
    return Keys{{"problem_type", model.labels().size() == 1 ? "binary" : "multi_label"}};
  }

  // A reranker's files do not say how its one output was trained.
  std::string teacher_type(const std::string& own, const std::string& stored) const override {
    const bool is_reranker = stored == "regressor" && options().problem_type == ProblemType::Binary;
    return stored == own || is_reranker ? own : "";
  }

  void configure_teacher(Task& teacher) const override {
    HeadedTask::configure_teacher(teacher);
    if (options().problem_type) options_of(teacher).problem_type = options().problem_type;
  }

 private:
  std::shared_ptr<Model> make(ClassifierOptions options,
                              const ModelContext& context) const override {
    if (!options.new_head) detail::check_cross_encoder(context.pretrained);
    take_dropout(options, &Heads::sequence, context);
    take_classes(options, context);
    const auto tokenizer = options.config.family->reads_images() ? nullptr : context.tokenizer();
    return std::make_shared<Classifier>(options, tokenizer, context.train_data.get());
  }
};

}  // namespace

void add_classifier(Tasks& all) {
  all.add<ClassifierTask>("classifier", "A class, or several, for each text, pair or image.");
}

}  // namespace tactus::tasks
