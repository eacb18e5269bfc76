#include "tactus/tasks/question_answerer.h"
#include "tasks/bundled.h"
#include "tasks/common/headed_task.h"

namespace tactus::tasks {
namespace {

std::optional<bool> may_abstain(const QuestionAnswererOptions& options,
                                const ModelContext& context) {
  if (options.may_abstain) return options.may_abstain;
  const nlohmann::json stored =
      context.pretrained.json("config.json")[QuestionAnswerer::kAbstainsKey];
  if (!context.train_data) {
    return stored.is_boolean() ? std::optional(stored == true) : std::nullopt;
  }
  const bool has_learnt_to =
      options.abstains_as_trained &&
      std::ranges::any_of(context.train_data->source_summaries(), &SourceSummary::unanswerable);
  return has_learnt_to || stored == true;
}

class QuestionAnswererTask final : public HeadedTask<QuestionAnswererOptions> {
 public:
  Samples samples() const override { return question_samples(); }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& /*family*/) const override {
    return model.is_class("QuestionAnswering") ? std::optional(Keys()) : std::nullopt;
  }

 private:
  std::shared_ptr<Model> make(QuestionAnswererOptions options,
                              const ModelContext& context) const override {
    take_dropout(options, &Heads::answer_span, context);
    options.may_abstain = may_abstain(options, context);
    return std::make_shared<QuestionAnswerer>(options, context.tokenizer());
  }
};

}  // namespace

void add_question_answerer(Tasks& all) {
  all.add<QuestionAnswererTask>("question_answerer",
                                "The span of a context that answers a question.");
}

}  // namespace tactus::tasks
