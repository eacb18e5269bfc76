#include "train/saving/component_state.h"

#include <ATen/ops/tensor.h>

#include <cmath>
#include <cstdlib>
#include <format>

#include "core/json.h"
#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr const char* kFloatKey = "$float";

std::string tensor_prefix(const Component& component) {
  return "components/" + component.name() + "/";
}

std::string rank_prefix(int rank, const Component& component) {
  return std::format("ranks/{}/{}/", rank, component.name());
}

// On other processes, such a source would repeat some of its data or leave some out.
void check_has_one_position(const BatchSource& source, const TensorMap& tensors, int processes) {
  for (int rank = 0; rank < processes; ++rank) {
    if (!tensors.contains(rank_prefix(rank, source) + "values")) continue;
    throw InputError(std::format(
        "the checkpoint has a position of \"{}\" for each process; resume it with {} of them",
        source.name(), processes));
  }
}

}  // namespace

void capture_components(const RunContext& run, json& values, TensorMap& tensors) {
  for (const Component* const component : run.engine.components()) {
    SavedState saved;
    with_error_context(*component, "save_state", [&] { component->save_state(saved); });
    if (saved.values.empty() && saved.tensors.empty()) continue;
    values[component->name()] = std::move(saved.values);
    for (const auto& [name, tensor] : saved.tensors) {
      tensors[tensor_prefix(*component) + name] = tensor;
    }
  }
}

void restore_components(RunContext& run, json values, const TensorMap& tensors) {
  for (Component* const component : run.engine.components()) {
    if (!values.contains(component->name())) continue;
    const SavedState saved{values[component->name()],
                           tensors_under(tensors, tensor_prefix(*component))};
    values.erase(component->name());
    with_error_context(*component, "load_state", [&] { component->load_state(saved); });
  }
  // The other processes have no loggers or savers.
  if (!run.data.group->is_first()) return;
  for (const auto& [name, unused] : values.items()) {
    log::warning("the checkpoint has state for \"{}\", which is not part of this run", name);
  }
}

TensorMap capture_rank_states(const RunContext& run) {
  TensorMap tensors;
  for (const Component* const component : run.engine.components()) {
    SavedState saved;
    with_error_context(*component, "save_rank_state", [&] { component->save_rank_state(saved); });
    if (saved.values.empty() && saved.tensors.empty()) continue;
    const std::string prefix = rank_prefix(run.data.group->rank(), *component);
    encode_floats(saved.values);
    const std::string text = json_line(saved.values);
    tensors[prefix + "values"] = at::tensor(std::vector<std::uint8_t>(text.begin(), text.end()));
    for (const auto& [name, tensor] : saved.tensors) {
      tensors[std::format("{}tensors/{}", prefix, name)] = tensor.detach().cpu().contiguous();
    }
  }
  return tensors;
}

void restore_rank_states(RunContext& run, const TensorMap& tensors, int saved_processes) {
  const ProcessGroup& group = *run.data.group;
  if (run.setup.batch_source && saved_processes != group.size()) {
    check_has_one_position(*run.setup.batch_source, tensors, saved_processes);
  }
  for (Component* const component : run.engine.components()) {
    if (group.is_first() && tensors.contains(rank_prefix(group.size(), *component) + "values")) {
      log::warning("the checkpoint has state for \"{}\" from more processes than this run has",
                   component->name());
    }
    const TensorMap own = tensors_under(tensors, rank_prefix(group.rank(), *component));
    if (!own.contains("values")) continue;
    const at::Tensor& bytes = own.at("values");
    const std::string_view text(static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes());
    SavedState saved{parse_json(text, "the state of " + component->name()),
                     tensors_under(own, "tensors/")};
    decode_floats(saved.values);
    with_error_context(*component, "load_rank_state", [&] { component->load_rank_state(saved); });
  }
}

void encode_floats(json& value) {
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    value = {{kFloatKey, std::format("{}", value.get<double>())}};
  } else if (value.is_structured()) {
    for (json& item : value) encode_floats(item);
  }
}

void decode_floats(json& value) {
  if (value.is_object() && value.size() == 1 && value.begin().key() == kFloatKey &&
      value.front().is_string()) {
    value = std::strtod(value.front().get<std::string>().c_str(), nullptr);
  } else if (value.is_structured()) {
    for (json& item : value) decode_floats(item);
  }
}

TensorMap tensors_under(const TensorMap& tensors, const std::string& prefix) {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

}  // namespace tactus::detail
