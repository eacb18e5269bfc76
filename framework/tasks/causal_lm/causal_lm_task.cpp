#include "tactus/tasks/causal_lm.h"
#include "tactus/tasks/family_task.h"
#include "tasks/bundled.h"
#include "tasks/causal_lm/generation_config.h"

namespace tactus::tasks {
namespace {

class CausalLmTask final : public FamilyTask<CausalLMOptions> {
 public:
  Samples samples() const override { return next_token_samples(); }

  std::optional<Keys> recognize(const detail::ModelDescription& /*model*/,
                                const Family& family) const override {
    return family.is_causal() ? std::optional(Keys()) : std::nullopt;
  }

  void configure_teacher(Task& teacher) const override {
    options_of(teacher).isolate_documents = options().isolate_documents;
  }

 private:
  std::shared_ptr<Model> make(CausalLMOptions options, const ModelContext& context) const override {
    if (detail::keeps_vocabulary(context)) {
      options.generation_config = generation_settings_of(context.pretrained);
    }
    return std::make_shared<CausalLM>(options, context.tokenizer());
  }
};

}  // namespace

void add_causal_lm(Tasks& all) {
  all.add<CausalLmTask>("causal_lm", "Predicts the next token, and so writes text.");
}

}  // namespace tactus::tasks
