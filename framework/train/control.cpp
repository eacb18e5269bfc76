#include <algorithm>
#include <cmath>
#include <format>

#include "checkpoint/run_outputs.h"
#include "core/strings.h"
#include "ops/autocast.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/logger.h"
#include "train/attachments/histogram.h"
#include "train/attachments/image.h"
#include "train/evaluation/inference_scope.h"
#include "train/step/device_batch.h"

namespace tactus {

namespace {

std::string loggable(const std::string& key) {
  if (detail::is_reserved_key(key)) {
    throw Error(std::format("cannot log \"{}\": Tactus writes that key itself", key));
  }
  return key;
}

std::string attachable(const std::string& key, const detail::StateData& data) {
  const bool is_metric = std::ranges::count(data.evaluations.metric_names(), key) > 0 &&
                         !data.evaluations.is_from_set(key);
  if (data.logged.has_number(key) || is_metric) {
    throw Error(std::format("cannot log \"{}\": a number has that key", key));
  }
  return loggable(key);
}

// A process that runs a sharded model alone would wait for the others, or mistake their messages.
void expect_every_process(const detail::StateData& data) {
  if (!data.parallelism().shards_model()) return;
  const bool needs_all = data.strategy == Strategy::ZeroStage3;
  detail::ProcessGroup& group = needs_all ? *data.group : *data.mesh.tensor;
  const std::string purpose = "predicts";
  if (std::ranges::count(group.gather(purpose), purpose) == group.size()) return;
  throw Error("the model is sharded, so every process must make the same predictions");
}

}  // namespace

void Control::log(const std::string& key, double value) { data_.logged.add(loggable(key), value); }

void Control::log(const std::string& key, const at::Tensor& value) {
  log(key, 0);
  data_.logged.add(key, ops::Reading(value));
}

void Control::log_text(const std::string& key, std::string text) {
  data_.logged.attach(attachable(key, data_), std::move(text));
}

void Control::log_table(const std::string& key, LoggedTable table) {
  for (const std::vector<std::string>& row : table.rows) {
    if (row.size() == table.columns.size()) continue;
    throw Error(std::format("the table \"{}\" has {} columns, and a row of {} cells", key,
                            table.columns.size(), row.size()));
  }
  data_.logged.attach(attachable(key, data_), std::move(table));
}

void Control::log_file(const std::string& key, const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file)) {
    throw InputError(std::format("cannot log \"{}\": {} is not a file", key, file.string()));
  }
  data_.logged.attach(attachable(key, data_), std::filesystem::absolute(file));
  detail::record_output(data_.run_dir, file);
}

void Control::log_image(const std::string& key, const at::Tensor& image) {
  std::optional<LoggedImage> logged = detail::logged_image(key, image);
  if (logged) data_.logged.attach(attachable(key, data_), std::move(*logged));
}

void Control::log_histogram(const std::string& key, const at::Tensor& values, std::int64_t bins) {
  data_.logged.attach(attachable(key, data_), detail::logged_histogram(key, values, bins));
}

void Control::set_learning_rate_scale(double scale) {
  if (!std::isfinite(scale) || scale < 0) {
    throw Error(
        std::format("the learning rate's scale must be finite and at least 0, not {}", scale));
  }
  data_.step.set_scale(scale);
}

double Control::sum_over_processes(double value) {
  return data_.mesh.data->sum_numbers({value}).at(0);
}

std::vector<std::string> Control::gather_from_processes(const std::string& bytes) {
  return data_.mesh.data->gather(bytes);
}

void Control::request_stop(const std::string& reason) {
  if (!data_.is_over()) log::info("Stopping early: {}", reason);
  data_.requests.request_stop();
}

void Control::request_pause() { data_.requests.request_pause(); }

void Control::request_save() { data_.requests.request_save(); }

void Control::hold_in_eval_mode(const std::string& pattern) {
  std::vector<std::string> names;
  bool found = false;
  for (const auto& module : data_.model->named_modules("", /*include_self=*/false)) {
    names.push_back(module.key());
    if (!detail::matches(pattern, module.key())) continue;
    found = true;
    data_.model_state.hold_in_eval_mode(module.value());
  }
  if (found) return;
  throw InputError(std::format("\"{}\" matches no module; the model has {}", pattern,
                               names.empty() ? "none" : detail::brief_list(names)));
}

void Control::infer(const std::function<void(Model&)>& work, UsedWeights weights) {
  expect_every_process(data_);
  const detail::InferenceScope scope(data_, weights);
  data_.seed_inference();
  const ops::AutocastScope autocast(data_.device.type(), data_.precision);
  data_.parallelism().run_uneven_passes([&] { work(*data_.model); });
}

TensorMap Control::predict(const Batch& batch) {
  expect_every_process(data_);
  const detail::InferenceScope scope(data_);
  data_.seed_inference();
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

const detail::Mesh& Control::mesh() const { return data_.mesh; }

}  // namespace tactus
