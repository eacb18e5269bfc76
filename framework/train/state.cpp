#include "tactus/train/state.h"

#include "ops/adamw.h"
#include "tactus/core/errors.h"
#include "train/state/state_data.h"

namespace tactus {

const Progress& State::progress() const {
  return step_ != nullptr ? step_->progress : data_.clock.progress();
}
const detail::StepResults& State::results() const {
  return step_ != nullptr ? step_->results : data_.step;
}
const std::filesystem::path& State::run_dir() const { return data_.run_dir; }
bool State::has_training_data() const { return data_.has_training_data; }
const c10::Device& State::device() const { return data_.device; }
Precision State::precision() const { return data_.precision; }
int State::rank() const { return data_.group->rank(); }
int State::world_size() const { return data_.group->size(); }
Strategy State::strategy() const { return data_.strategy; }
// Not by the Parallelism, which comes only after INIT.
bool State::is_model_sharded() const {
  return data_.mesh.tensor->size() > 1 || data_.strategy == Strategy::ZeroStage3;
}
const Model& State::model() const {
  data_.model_state.load_if_allowed(*data_.model);
  return *data_.model;
}
Model& State::model() {
  data_.model_state.load_if_allowed(*data_.model);
  return *data_.model;
}
const Model& State::lazy_model() const { return *data_.model; }
Model& State::lazy_model() { return *data_.model; }
const Optimizer& State::optimizer() const { return *data_.optimizer; }
const Gradients& State::gradients() const { return data_.model_state.gradients(); }
Gradients& State::gradients() { return data_.model_state.gradients(); }
const Batch& State::batch() const { return data_.pass.batch; }
Batch& State::batch() { return data_.pass.batch; }
const TensorMap& State::outputs() const { return data_.pass.outputs; }
TensorMap& State::outputs() { return data_.pass.outputs; }
const std::vector<at::Tensor>& State::loss_sums() const { return data_.pass.loss_sums; }
std::vector<at::Tensor>& State::loss_sums() { return data_.pass.loss_sums; }
double State::loss() const { return results().loss().value(); }
double State::learning_rate() const { return results().learning_rate(); }
double State::learning_rate_scale() const { return results().scale(); }
std::int64_t State::skipped_steps() const { return data_.step.skipped(); }
const std::vector<std::string>& State::evaluator_names() const {
  return data_.evaluations.evaluator_names();
}
const std::string& State::evaluator() const { return data_.evaluations.running(); }
const std::map<std::string, Evaluation>& State::evaluations() const {
  return data_.evaluations.latest();
}
const nlohmann::json& State::user_state() const { return data_.user_state; }
nlohmann::json& State::user_state() { return data_.user_state; }
const Progress& State::planned_progress() const { return data_.clock.planned(); }
const TensorMap& State::averaged_weights() const { return data_.model_state.averages(); }
TensorMap& State::averaged_weights() { return data_.model_state.averages(); }
const std::vector<std::string>& State::metric_names(const std::string& evaluator) const {
  return data_.evaluations.metric_names(evaluator);
}

const std::vector<std::string>& State::metric_names() const {
  return data_.evaluations.metric_names();
}

std::vector<OptimizerGroup> State::parameter_groups() const {
  std::vector<OptimizerGroup> groups = data_.optimizer->describe_groups();
  if (groups.empty()) {
    groups.push_back({.learning_rate = data_.optimizer->learning_rate()});
    for (const auto& [name, parameter] : data_.model->unique_parameters()) {
      groups[0].parameters.push_back(name);
    }
  }
  for (OptimizerGroup& group : groups) {
    group.learning_rate *= results().lr_factor();
  }
  return groups;
}

std::int64_t State::parameter_count() const {
  std::int64_t count = 0;
  for (const auto& [name, whole] :
       data_.parallelism().weights().whole_shapes(data_.model->unique_parameters())) {
    count += whole.numel();
  }
  return count;
}

double State::norm_of(const TensorMap& tensors) const {
  if (data_.parallelism().has_gathered()) {
    throw Error(
        "with zero_stage = 3, norm_of() cannot be used during a microbatch or an evaluation");
  }
  std::vector<std::string> names;
  std::vector<at::Tensor> parts;
  for (const auto& [name, tensor] : tensors) {
    names.push_back(name);
    parts.push_back(tensor.detach());
  }
  const at::Tensor squares = ops::squared_norms(parts, data_.device);
  data_.parallelism().weights().add_up(names, squares);
  return squares.sum().sqrt().item<double>();
}

}  // namespace tactus
