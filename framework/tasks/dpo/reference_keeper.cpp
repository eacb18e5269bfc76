#include "tasks/dpo/reference_keeper.h"

#include <ATen/ATen.h>

#include <format>

#include "core/strings.h"
#include "interop/adapters/adapter_config.h"
#include "tactus/core/log.h"
#include "tactus/train/benchmark.h"
#include "tactus/train/saved_state.h"
#include "tasks/dpo/reference_pass.h"
#include "train/setup/batching.h"

namespace tactus::tasks {
namespace {

// That is so if all that trains can be switched off, and has not been trained yet.
bool equals_its_base(const Model& model, const State& state) {
  if (detail::adapter_of(model) == nullptr) return false;
  TensorMap updates;
  for (const auto& [name, weight] : detail::without_base(model, model.unique_parameters())) {
    if (name.ends_with(detail::kLoraB)) {
      updates[name] = weight;
    } else if (!name.ends_with(detail::kLoraA) && !name.ends_with(detail::kTokenRows)) {
      return false;
    }
  }
  return state.norm_of(updates) == 0;
}

bool outlasts_an_epoch(const Progress& progress, const Dataset& data) {
  const std::int64_t count = progress.max_duration.count();
  if (progress.is_endless()) return false;
  switch (progress.max_duration.unit()) {
    case TimeUnit::Iteration:
      return count > 1 || progress.epochs_per_iteration > 1;
    case TimeUnit::Epoch:
      return count > 1;
    case TimeUnit::Batch:
      return count > progress.batches_per_epoch.value_or(count);
    case TimeUnit::Sample:
      return count > data.size();
    case TimeUnit::Token:
      return static_cast<double>(count) > detail::total_tokens(data);
    default:
      return false;
  }
}

[[noreturn]] void fail_unknown_pairs(const Dataset& data, const UnknownPairs& pairs) {
  const Batch first = data.load(std::span(pairs.indices).first(1));
  const bool has_origin = !first.origins.empty() && first.origins[0].file;
  throw InputError(std::format(
      "{}: the reference has not scored this pair ({} in all), and the weights that the run began "
      "with are not at hand. They can only be read again from an unchanged model.from, so use the "
      "data and the max_length that the run had",
      has_origin ? std::format("{}:{}", *first.origins[0].file, first.origins[0].line)
                 : data.describe_sample(pairs.indices[0]),
      detail::with_commas(std::ssize(pairs.indices))));
}

}  // namespace

ReferenceKeeper::ReferenceKeeper(const TrainerSetup& setup)
    : model_(std::dynamic_pointer_cast<Dpo>(setup.model)), training_(setup.train_data) {
  set_name("reference");
  for (const Evaluator& evaluator : setup.evaluators) {
    if (dynamic_cast<const Benchmark*>(evaluator.data.get()) != nullptr) continue;
    evaluated_.push_back(detail::scored_data(evaluator, setup.train.batch_size));
  }
}

void ReferenceKeeper::save_state(SavedState& saved) const {
  const std::string bytes = model_->reference().serialized();
  saved.values["pairs"] = model_->reference().known.size();
  saved.tensors["log_probs"] = at::tensor(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
}

void ReferenceKeeper::load_state(const SavedState& saved) {
  const at::Tensor bytes = saved.tensors.at("log_probs").contiguous();
  Reference loaded = Reference::parse(
      {static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()}, "the checkpoint");
  Reference& own = model_->reference();
  // What before_load() has added.
  if (!own.pretrained.empty() && own.pretrained == loaded.pretrained) loaded.known.merge(own.known);
  own = std::move(loaded);
}

// The model has the weights of model.from until the checkpoint's take their place, so this is the
// moment to score any pairs that are new to the run.
void ReferenceKeeper::before_load(const State& state, Control& control) {
  const Reference& reference = model_->reference();
  if (std::exchange(has_loaded_, true) || reference.pretrained.empty() ||
      std::ranges::any_of(model_->parameters(), &at::Tensor::is_meta)) {
    return;
  }
  for (const auto& data : data_to_know(state, state.has_training_data())) {
    const UnknownPairs pairs(*data, reference);
    if (pairs.indices.empty() || model_->pretrained_checksum() != reference.pretrained) continue;
    score_pairs(*model_, *data, pairs, state, control);
  }
}

void ReferenceKeeper::fit_start(const State& state, Control& control) {
  // A run may also take over the clock of one that had no reference.
  const bool begins =
      state.timestamp().batch == 0 || model_->reference().source == Reference::Source::Model;
  if (begins) begin(state);
  complete(data_to_know(state, /*for_training=*/true), begins, state, control);
}

void ReferenceKeeper::eval_standalone_start(const State& state, Control& control) {
  if (model_->reference().source != Reference::Source::Model) {
    complete(evaluated_, /*has_starting_weights=*/false, state, control);
  } else if (!evaluated_.empty()) {
    log::warning("dpo has not trained this model, so it is its own reference and each reward is 0");
  }
}

void ReferenceKeeper::begin(const State& state) {
  Reference& reference = model_->reference();
  if (equals_its_base(*model_, state)) {
    reference = {Reference::Source::Base};
    log::info("The reference is the base, with the adapter off");
    return;
  }
  reference = {Reference::Source::Table,
               model_->is_loaded_over() ? "" : model_->pretrained_checksum()};
  log::info("The reference is the model as it is now; its log-probabilities are stored");
}

// The base scores each batch as it comes, unless it would then score pairs twice. ZeRO's stage 3
// has no place in its schedule for that pass.
ReferenceKeeper::Data ReferenceKeeper::data_to_know(const State& state, bool for_training) const {
  Data data = evaluated_;
  if (for_training && training_ &&
      (!model_->can_score_any_pair() || state.strategy() == Strategy::ZeroStage3 ||
       outlasts_an_epoch(state.progress(), *training_))) {
    data.insert(data.begin(), training_);
  }
  return data;
}

void ReferenceKeeper::complete(const Data& data, bool has_starting_weights, const State& state,
                               Control& control) {
  const Reference& reference = model_->reference();
  for (const auto& each : data) {
    const UnknownPairs pairs(*each, reference);
    if (pairs.indices.empty()) continue;
    if (!has_starting_weights && !model_->can_score_any_pair()) {
      fail_unknown_pairs(*each, pairs);
    }
    score_pairs(*model_, *each, pairs, state, control);
  }
}

}  // namespace tactus::tasks
