#include "train/step/model_errors.h"

#include <format>

#include "core/strings.h"
#include "data/blame.h"
#include "ops/autocast.h"
#include "ops/gpu.h"
#include "tactus/train/eval_mode_guard.h"

namespace tactus::detail {
namespace {

std::string title_of(const Model& model) {
  return std::format("model \"{}\"", unqualified(model.name()));
}

std::string sample_in(const Batch& batch, std::int64_t i, const Dataset* data) {
  if (i < std::ssize(batch.origins) && batch.origins[i].file && batch.origins[i].line > 0) {
    return std::format("the sample at {}:{}", *batch.origins[i].file, batch.origins[i].line);
  }
  if (data == nullptr || i >= std::ssize(batch.indices)) return std::format("its sample {}", i);
  return data->describe_sample(batch.indices[i]);
}

std::string keys_in(const TensorMap& first, const TensorMap& second = {}) {
  std::vector<std::string> keys;
  for (const TensorMap* tensors : {&first, &second}) {
    for (const auto& [key, tensor] : *tensors) keys.push_back(key);
  }
  return keys.empty() ? "nothing" : brief_list(keys);
}

// A GPU is of no use after a failed assertion, and a sharded model needs the other processes.
std::string sample_that_fails(StateData& state, const Dataset* data, bool with_loss) {
  if (ops::is_gpu(state.device) || state.parallelism().shards_model()) return {};
  const Batch& batch = state.pass.batch;
  // Batch norm cannot train on one sample.
  const EvalModeGuard eval_mode(*state.model);
  const at::NoGradGuard no_gradients;
  const ops::AutocastScope autocast(state.device.type(), state.precision);
  state.model->taps() = {};
  return failing_sample(
      batch.samples(),
      [&](std::int64_t i) {
        const Batch alone = batch.slice(i, i + 1);
        TensorMap outputs = state.model->forward(alone);
        if (with_loss) state.model->loss(alone, outputs);
      },
      [&](std::int64_t i) { return sample_in(batch, i, data); });
}

}  // namespace

std::string cause_with_keys(const Batch& batch, const TensorMap& outputs) {
  std::string cause = message_of();
  if (cause != "map::at") return cause;
  return std::format("it asked a map for a key that is not there; the batch has {}{}",
                     keys_in(batch.per_sample, batch.per_token),
                     outputs.empty() ? "" : ", and the outputs have " + keys_in(outputs));
}

void blame_model(StateData& state, std::string_view function, std::string_view occasion,
                 const Dataset* data) {
  try {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const PeerError&) {
    throw;
  } catch (...) {
    const std::string cause = cause_with_keys(state.pass.batch, state.pass.outputs);
    throw_blaming(title_of(*state.model), std::format("{} in {}", occasion, function),
                  sample_that_fails(state, data, function == "loss()"), cause);
  }
}

void prepare_batch(const Model& model, Batch& batch, const Dataset* data) {
  try {
    model.prepare(batch);
  } catch (...) {
    const std::string cause = cause_with_keys(batch, {});
    const std::string sample = failing_sample(
        batch.samples(),
        [&](std::int64_t i) {
          Batch alone = batch.slice(i, i + 1);
          model.prepare(alone);
        },
        [&](std::int64_t i) { return sample_in(batch, i, data); });
    throw_blaming(title_of(model), "prepare()", sample, cause);
  }
}

}  // namespace tactus::detail
