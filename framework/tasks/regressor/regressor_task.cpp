#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tasks/regressor.h"
#include "tasks/bundled.h"
#include "tasks/common/headed_task.h"

namespace tactus::tasks {
namespace {

// The activation belongs to the stored head, which a model of other outputs does not take.
void take_activation(RegressorOptions& options, const ModelContext& context) {
  detail::check_cross_encoder(context.pretrained);
  const bool keeps_head =
      context.labels.has_trained_head && context.labels.pretrained.size() == options.targets.size();
  if (!options.activation && keeps_head && detail::declares_sigmoid(context.pretrained)) {
    options.activation = RegressorOptions::Activation::Sigmoid;
  }
}

class RegressorTask final : public HeadedTask<RegressorOptions> {
 public:
  Samples samples() const override { return number_samples(); }

  std::optional<Keys> recognize(const detail::ModelDescription& model,
                                const Family& /*family*/) const override {
    const nlohmann::json problem = model.json("config.json")["problem_type"];
    if (!model.is_class("SequenceClassification") || problem == "multi_label_classification") {
      return {};
    }
    const bool has_numbers = problem == "regression" || model.labels().size() == 1;
    return has_numbers ? std::optional(Keys()) : std::nullopt;
  }

 private:
  std::shared_ptr<Model> make(RegressorOptions options,
                              const ModelContext& context) const override {
    take_dropout(options, &Heads::sequence, context);
    const bool is_given = context.train_data || !context.labels.given.empty();
    const std::vector<std::string>& targets =
        is_given ? context.labels.given : context.labels.pretrained;
    if (targets.size() > 1) options.targets = targets;
    if (!options.new_head || !context.checkpoint.empty()) take_activation(options, context);
    return std::make_shared<Regressor>(options, context.tokenizer());
  }
};

}  // namespace

void add_regressor(Tasks& all) {
  all.add<RegressorTask>("regressor",
                         "A number, or several, for each text or pair, by the squared error.");
}

}  // namespace tactus::tasks
