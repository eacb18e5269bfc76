#include "tactus/train/state.h"

#include <algorithm>
#include <array>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/state_data.h"

namespace tactus {

const Progress& State::progress() const { return data_.progress; }
const std::filesystem::path& State::run_dir() const { return data_.run_dir; }
const Model& State::model() const { return *data_.model; }
Model& State::model() { return *data_.model; }
const Optimizer& State::optimizer() const { return *data_.optimizer; }
const Gradients& State::gradients() const { return data_.gradients; }
Gradients& State::gradients() { return data_.gradients; }
const Batch& State::batch() const { return data_.batch; }
Batch& State::batch() { return data_.batch; }
const TensorMap& State::outputs() const { return data_.outputs; }
TensorMap& State::outputs() { return data_.outputs; }
const std::vector<at::Tensor>& State::loss_sums() const { return data_.loss_sums; }
std::vector<at::Tensor>& State::loss_sums() { return data_.loss_sums; }
double State::loss() const { return data_.loss; }
double State::learning_rate() const { return data_.learning_rate; }
std::int64_t State::skipped_steps() const { return data_.skipped_steps; }
const std::vector<std::string>& State::evaluator_names() const { return data_.evaluator_names; }
const std::string& State::evaluator() const { return data_.evaluator; }
const std::map<std::string, Evaluation>& State::evaluations() const { return data_.evaluations; }
const nlohmann::json& State::user_state() const { return data_.user_state; }
nlohmann::json& State::user_state() { return data_.user_state; }

void Control::log(const std::string& key, double value) {
  static constexpr auto kReserved =
      std::to_array<std::string_view>({"kind", "epoch", "batch", "sample", "token", "seconds",
                                       "loss", "lr", "evaluator", "count", "event"});
  if (std::ranges::find(kReserved, key) != kReserved.end()) {
    throw Error(std::format("cannot log \"{}\": Tactus writes that key itself", key));
  }
  data_.logged[key] = value;
}

void Control::request_stop(const std::string& reason) {
  if (!data_.stop_requested) log::info("Stopping early: {}", reason);
  data_.stop_requested = true;
}

void Control::request_save() { data_.save_requested = true; }

nlohmann::json& Control::user_state() { return data_.user_state; }

}  // namespace tactus
