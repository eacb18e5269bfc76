#include "rewards/answers_benchmark.h"
#include "rewards/question_batches.h"
#include "tactus/tasks/family_task.h"
#include "tactus/tasks/rollouts.h"
#include "tasks/bundled.h"
#include "tasks/causal_lm/generation_config.h"

namespace tactus::tasks {
namespace {

class GrpoTask final : public FamilyTask<GrpoOptions> {
 public:
  /// For evaluators that have texts or chats, whose loss shows what the model has forgotten.
  Samples samples() const override { return next_token_samples(); }
  bool takes_rewards() const override { return true; }

  std::shared_ptr<BatchSource> batch_source(const std::shared_ptr<Model>& model,
                                            const ModelContext& context) const override {
    return std::make_shared<Rollouts>(std::dynamic_pointer_cast<Grpo>(model), context.rewards);
  }

  std::shared_ptr<const Dataset> evaluation_data(std::shared_ptr<const Dataset> data,
                                                 const ModelContext& context) const override {
    if (std::dynamic_pointer_cast<const Benchmark>(data) || !detail::has_questions(*data)) {
      return data;
    }
    return mean_reward_on(std::move(data), context.rewards, options());
  }

  std::string teacher_type(const std::string& /*own*/,
                           const std::string& /*stored*/) const override {
    return {};
  }

 private:
  std::shared_ptr<Model> make(GrpoOptions options, const ModelContext& context) const override {
    if (detail::keeps_vocabulary(context)) {
      options.generation_config = generation_settings_of(context.pretrained);
    }
    return std::make_shared<Grpo>(options, context.tokenizer());
  }
};

}  // namespace

std::shared_ptr<const Dataset> mean_reward_on(std::shared_ptr<const Dataset> prompts,
                                              Rewards rewards, const GrpoOptions& options) {
  GenerationOptions greedy = options.sampling();
  greedy.temperature = 0;
  return std::make_shared<detail::AnswersBenchmark>(detail::AnswersBenchmark::Parts{
      std::move(prompts), std::move(rewards), greedy, /*reports_total=*/true});
}

void add_grpo(Tasks& all) {
  all.add<GrpoTask>("grpo", "Tunes a language model to write answers that earn higher rewards.");
}

}  // namespace tactus::tasks
