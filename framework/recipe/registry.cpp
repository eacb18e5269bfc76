#include "tactus/app/registry.h"

#include "recipe/data_components.h"
#include "recipe/rewards/recipe_rewards.h"
#include "tactus/data/tensor_dataset.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/alternating.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/optim/endless_schedules.h"
#include "tactus/optim/muon.h"
#include "tactus/optim/sgd.h"
#include "tactus/train/top_k_accuracy.h"

namespace tactus {

void LogOptions::declare(OptionSet& options) {
  options.add_choice("level", level, {"debug", "info", "warning", "error"},
                     "The least important messages to show. train.log gets `info` in any case.");
  options.add("interval", interval,
              "How often to write a line of progress. A terminal shows a bar instead.");
}

Registry::Registry() {
  detail::add_tokenizers(tokenizers);
  detail::add_datasets(datasets);
  detail::add_rewards(rewards);
  datasets.add<TensorDataset>("tensors",
                              "Safetensors files whose tensors have a row for each sample.");
  metrics.add<TopKAccuracy>("top_k_accuracy",
                            "How often the target is among the likeliest classes.");
  optimizers.add<AdamW>("adamw", "Adam with decoupled weight decay, as in PyTorch.");
  optimizers.add<Adam>("adam", "Adam with L2 decay, as in PyTorch.");
  optimizers.add<DecoupledAdamW>(
      "decoupled_adamw", "Composer's AdamW, whose decay does not scale with the size of `lr`.");
  optimizers.add<Lamb>("lamb",
                       "For large batches: AdamW's update, scaled to the norm of each weight that "
                       "does not match `no_decay`.");
  optimizers.add<Sgd>("sgd", "Gradient descent with momentum, as in PyTorch.");
  optimizers.add<Muon>(
      "muon", "Orthogonalized momentum for matrices, and AdamW for embeddings and vectors.");
  optimizers.add<AlternatingOptimizer>(
      "alternating", "Several AdamWs that take turns, each with its own parameters, as for a GAN.");
  optimizers.set_default("adamw");

  schedules.add<ConstantSchedule>("constant", "The full rate.");
  schedules.add<LinearSchedule>("linear", "A straight decay.");
  schedules.add<CosineSchedule>("cosine", "A decay along half a cosine.");
  schedules.add<CosineRestarts>("cosine_restarts", "Cosine decays that start again.");
  schedules.add<PolynomialSchedule>("polynomial", "A decay along a power of the time left.");
  schedules.add<StepSchedule>("step", "A drop at regular times.");
  schedules.add<MultiStepSchedule>("multi_step", "A drop at each of the given times.");
  schedules.add<ExponentialSchedule>("exponential", "A smooth decay by a factor in each period.");
  schedules.add<InverseSqrtSchedule>("inverse_sqrt", "A decay as 1 / √time.");
  schedules.add<WarmupStableDecay>("warmup_stable_decay", "The full rate, then a short decay.");
  schedules.set_default("linear");

  for (detail::UntypedCatalog* const catalog : std::initializer_list<detail::UntypedCatalog*>{
           &tokenizers, &datasets, &metrics, &rewards, &optimizers, &schedules}) {
    catalog->mark_bundled();
  }
}

}  // namespace tactus
