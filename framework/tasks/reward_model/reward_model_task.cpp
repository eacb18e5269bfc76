#include "tactus/tasks/family_task.h"
#include "tactus/tasks/reward_model.h"
#include "tasks/bundled.h"
#include "tasks/common/preference_samples.h"

namespace tactus::tasks {
namespace {

class RewardModelTask final : public FamilyTask<RewardModelOptions> {
 public:
  Samples samples() const override { return preference_samples(ScoredPart::Whole); }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& /*family*/) const override {
    const bool is_own = model.is_class("SequenceClassification") &&
                        model.labels() == std::vector<std::string>{RewardModel::kLabel};
    return is_own ? std::optional(Keys()) : std::nullopt;
  }

 private:
  std::shared_ptr<Model> make(RewardModelOptions options,
                              const ModelContext& context) const override {
    return std::make_shared<RewardModel>(options, context.tokenizer());
  }
};

}  // namespace

void add_reward_model(Tasks& all) {
  all.add<RewardModelTask>("reward_model",
                           "A score for each text or chat, learnt from preferences.");
}

}  // namespace tactus::tasks
