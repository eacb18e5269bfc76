#include "tactus/train/gradient_pass.h"

#include <algorithm>
#include <utility>

namespace tactus::detail {
namespace {

std::vector<Batch> microbatches_of(const Batch& batch, const MicrobatchSize& size) {
  const std::int64_t each = std::min(size.samples.value_or(batch.samples()), batch.samples());
  std::vector<Batch> parts;
  for (std::int64_t first = 0; first < batch.samples(); first += each) {
    parts.push_back(batch.slice(first, std::min(first + each, batch.samples())));
  }
  return parts;
}

void forward_and_backward(Run& run, LossTotal& total) {
  StateData& data = run.data;
  run.emit(Event::BEFORE_FORWARD);
  data.outputs = data.model->forward(data.batch);
  run.emit(Event::AFTER_FORWARD);

  run.emit(Event::BEFORE_LOSS);
  data.loss_sums = data.model->loss(data.batch, data.outputs);
  run.emit(Event::AFTER_LOSS);

  run.emit(Event::BEFORE_BACKWARD);
  total.add_sums(data.loss_sums);
  const at::Tensor share = total.share_of(data.loss_sums);
  if (share.defined() && share.requires_grad()) share.backward();
  run.emit(Event::AFTER_BACKWARD);

  data.outputs.clear();
  data.loss_sums.clear();
}

}  // namespace

LossTotal accumulate_gradients(Run& run) {
  Batch whole = std::move(run.data.batch);
  std::vector<Batch> parts = microbatches_of(whole, run.setup.train.microbatch_size);
  LossTotal total;
  for (const Batch& part : parts) total.add_weights(run.data.model->loss_weights(part));
  for (Batch& part : parts) {
    run.data.batch = std::move(part);
    forward_and_backward(run, total);
  }
  run.data.batch = std::move(whole);
  return total;
}

}  // namespace tactus::detail
