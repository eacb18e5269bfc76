#include "tactus/tasks/tagger.h"
#include "tasks/bundled.h"
#include "tasks/common/headed_task.h"

namespace tactus::tasks {
namespace {

class TaggerTask final : public HeadedTask<TaggerOptions> {
 public:
  Samples samples() const override { return tagged_samples(); }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& /*family*/) const override {
    return model.is_class("TokenClassification") ? std::optional(Keys()) : std::nullopt;
  }

 private:
  std::shared_ptr<Model> make(TaggerOptions options, const ModelContext& context) const override {
    take_dropout(options, &Heads::token, context);
    const nlohmann::json stored = context.pretrained.json("config.json")[Tagger::kSkipsSpacesKey];
    if (!options.skip_spaces && (context.labels.has_trained_head || stored.is_boolean())) {
      options.skip_spaces = stored == true;
    }
    take_classes(options, context);
    return std::make_shared<Tagger>(options, context.tokenizer(), context.train_data.get());
  }
};

}  // namespace

void add_tagger(Tasks& all) { all.add<TaggerTask>("tagger", "A class for each word or residue."); }

}  // namespace tactus::tasks
