#include "tactus/recipes/standard_registry.h"

#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/bert/masked_lm.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/progress_log.h"

namespace tactus {

Registry standard_registry() {
  Registry registry;
  registry.models.add<bert::MaskedLM>(
      "bert_mlm", "BERT trained to fill in masked tokens: Hugging Face's BertForMaskedLM.",
      [](const bert::MaskedLMOptions& options, const BuildContext& context) {
        return std::make_shared<bert::MaskedLM>(options, context.tokenizer(),
                                                context.train_data.get());
      });
  registry.models.set_default("bert_mlm");

  registry.algorithms.add<GradientClipping>(
      "gradient_clipping", "Limits the gradient's norm, and logs it as `grad_norm`.");

  registry.callbacks.add<CheckpointSaver>(
      "checkpoint_saver",
      "Saves checkpoints. A recipe that names no saver gets one with `keep = 2`.");
  registry.default_saver = "checkpoint_saver";
  registry.default_saver_options = "{keep = 2}";
  registry.default_loggers = [](const BuildContext& context) {
    return std::vector<std::shared_ptr<Callback>>{
        std::make_shared<MetricsLog>(), std::make_shared<ProgressLog>(context.log.interval)};
  };
  return registry;
}

}  // namespace tactus
