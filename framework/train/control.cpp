#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/train/evaluation/inference_scope.h"
#include "tactus/train/logger.h"
#include "tactus/train/step/device_batch.h"

namespace tactus {

void Control::log(const std::string& key, double value) {
  if (detail::is_reserved_key(key)) {
    throw Error(std::format("cannot log \"{}\": Tactus writes that key itself", key));
  }
  data_.logged[key] = value;
}

void Control::log(const std::string& key, const at::Tensor& value) {
  log(key, 0);
  data_.logged[key] = ops::Reading(value);
}

double Control::sum_over_processes(double value) { return data_.group->sum_numbers({value}).at(0); }

void Control::request_stop(const std::string& reason) {
  if (!data_.is_over()) log::info("Stopping early: {}", reason);
  data_.stop_requested = true;
}

void Control::request_save() { data_.save_requested = true; }

void Control::hold_in_eval_mode(const std::string& pattern) {
  std::vector<std::string> names;
  bool found = false;
  for (const auto& module : data_.model->named_modules("", /*include_self=*/false)) {
    names.push_back(module.key());
    if (!detail::matches(pattern, module.key())) continue;
    found = true;
    module.value()->eval();
    data_.held_in_eval_mode.insert(module.value());
  }
  if (found) return;
  throw InputError(std::format("\"{}\" matches no module; the model has {}", pattern,
                               names.empty() ? "none" : detail::brief_list(names)));
}

TensorMap Control::predict(const Batch& batch) {
  const detail::InferenceScope scope(data_);
  Batch placed = batch;
  detail::move_to_device(placed, data_.device);
  return detail::on_cpu(scope.predictions(placed));
}

void Control::tap(std::string pattern, ActivationTap tap) {
  data_.model->taps().add([pattern = std::move(pattern), tap = std::move(tap)](
                              const std::string& name, const at::Tensor& activation) {
    if (detail::matches(pattern, name)) tap(name, activation.detach());
  });
}

nlohmann::json& Control::user_state() { return data_.user_state; }

}  // namespace tactus
