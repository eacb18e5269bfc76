#include "train/loop/rehearsal.h"

#include <algorithm>

#include "train/feed/batch_feed.h"

namespace tactus::detail {
namespace {

// Enough to meet a mistake, and little enough for a large model on a small machine.
std::int64_t samples_to_rehearse(const Batch& batch) {
  constexpr std::int64_t kMostSamples = 8;
  constexpr std::int64_t kMostTokens = 256;
  std::int64_t count = std::min(batch.samples(), kMostSamples);
  while (count > 1 && !batch.offsets.empty() && batch.offsets[count] > kMostTokens) --count;
  return count;
}

}  // namespace

void rehearse(RunContext& run, Stepper& stepper, Inference& inference) {
  StateData& data = run.data;
  run.engine.begin_rehearsal();
  data.model->train();
  run.emit(Event::FIT_START);
  stepper.begin_fit();

  run.emit(Event::BEFORE_DATALOADER);
  const std::optional<LoadedBatch> loaded = BatchFeed(run).next();
  if (!loaded) return;
  const std::int64_t samples = samples_to_rehearse(loaded->batch);
  data.pass.batch = loaded->batch.slice(0, samples);
  run.emit(Event::AFTER_DATALOADER);
  data.clock.plan_batch(loaded->samples, loaded->tokens, loaded->completes_epoch);
  stepper.choose_rate();
  run.emit(Event::BATCH_START);
  stepper.step([] { return false; });
  data.model->taps() = {};

  const auto scored =
      static_cast<std::int64_t>(data.mesh.data->sum_numbers({static_cast<double>(samples)}).at(0));
  for (Evaluator evaluator : run.setup.evaluators) {
    evaluator.data = first_samples(evaluator.data, scored);
    inference.evaluate({&evaluator}, [] { return false; });
  }
}

}  // namespace tactus::detail
