#include "tactus/tasks/family_task.h"
#include "tactus/tasks/masked_lm.h"
#include "tasks/bundled.h"

namespace tactus::tasks {
namespace {

class MaskedLmTask final : public FamilyTask<MaskedLMOptions> {
 public:
  // What no other task knows.
  std::optional<Keys> recognize(const detail::ModelDescription& /*model*/,
                                const Family& /*family*/) const override {
    return Keys();
  }

 private:
  std::shared_ptr<Model> make(MaskedLMOptions options, const ModelContext& context) const override {
    return std::make_shared<MaskedLM>(options, context.tokenizer(), context.train_data.get());
  }
};

class PretrainingTask final : public FamilyTask<PretrainingOptions> {
 public:
  Samples samples() const override { return sentence_pair_samples(); }

  std::string teacher_type(const std::string& /*own*/, const std::string& stored) const override {
    return stored == "masked_lm" ? stored : "";
  }

 private:
  std::shared_ptr<Model> make(PretrainingOptions options,
                              const ModelContext& context) const override {
    return std::make_shared<Pretraining>(options, context.tokenizer(), context.train_data.get());
  }
};

}  // namespace

void add_masked_lm(Tasks& all) { all.add<MaskedLmTask>("masked_lm", "Fills in masked tokens."); }

void add_pretraining(Tasks& all) {
  all.add<PretrainingTask>("bert_pretraining", "BERT's `masked_lm` with next-sentence prediction.");
}

}  // namespace tactus::tasks
