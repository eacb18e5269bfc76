#include "tactus/tasks/family_task.h"
#include "tactus/tasks/reward_model.h"
#include "tasks/bundled.h"
#include "tasks/common/preference_samples.h"

namespace tactus::tasks {
namespace {

bool joins_strings(const ModelContext& context) {
  if (!context.train_data) {
    return context.pretrained.json("config.json")[RewardModel::kJoinsKey] == true;
  }
  const std::int64_t first = 0;
  const Batch pair = context.train_data->load({&first, 1});
  return pair.per_sample.contains(kIsPlainText) && pair.at(kIsPlainText).item<bool>();
}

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
    options.joins_strings = joins_strings(context);
    return std::make_shared<RewardModel>(options, context.tokenizer());
  }
};

}  // namespace

void add_reward_model(Tasks& all) {
  all.add<RewardModelTask>("reward_model",
                           "A score for each text or chat, learnt from preferences.");
}

}  // namespace tactus::tasks
