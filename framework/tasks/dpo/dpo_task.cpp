#include "tactus/core/files.h"
#include "tactus/tasks/family_task.h"
#include "tasks/bundled.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/common/preference_samples.h"
#include "tasks/dpo/reference_keeper.h"

namespace tactus::tasks {
namespace {

// That of the checkpoint which is resumed or scored. One that a new run only begins with is
// another run's.
Reference stored_reference(const ModelContext& context) {
  const std::filesystem::path& folder = context.train_data ? context.resumed : context.checkpoint;
  const std::filesystem::path file = folder / Reference::kFile;
  if (folder.empty() || !std::filesystem::exists(file)) return {};
  return Reference::parse(detail::read_file(file), file.string());
}

class DpoTask final : public FamilyTask<DpoOptions> {
 public:
  Samples samples() const override { return preference_samples(ScoredPart::Answer); }

  std::vector<std::shared_ptr<Callback>> callbacks(const TrainerSetup& setup) const override {
    return {std::make_shared<ReferenceKeeper>(setup)};
  }

  std::string teacher_type(const std::string& /*own*/,
                           const std::string& /*stored*/) const override {
    return {};
  }

 private:
  std::shared_ptr<Model> make(DpoOptions options, const ModelContext& context) const override {
    if (detail::keeps_vocabulary(context)) {
      options.generation_config = generation_settings_of(context.pretrained);
    }
    auto model = std::make_shared<Dpo>(options, context.tokenizer());
    model->reference() = stored_reference(context);
    return model;
  }
};

}  // namespace

void add_dpo(Tasks& all) {
  all.add<DpoTask>("dpo", "Tunes a language model to prefer chosen answers to rejected ones.");
}

}  // namespace tactus::tasks
