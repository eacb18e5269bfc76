#include "interop/adapters/adapter_keys.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/byte_reader.h"
#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "interop/import/python_pattern.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr auto kUsedAdapterKeys = std::to_array<std::string_view>(
    {"auto_mapping", "base_model_name_or_path", "bias", "ensure_weight_tying", "exclude_modules",
     "fan_in_fan_out", "init_lora_weights", "layers_pattern", "layers_to_transform", "lora_alpha",
     "modules_to_save", "peft_type", "r", "revision", "target_modules", "task_type",
     "trainable_token_indices", "use_rslora"});

// They are about training, or they are the settings of a variant that another key turns on.
constexpr auto kInertAdapterKeys = std::to_array<std::string_view>(
    {"astra_config", "corda_config", "eva_config", "inference_mode", "loftq_config", "lora_dropout",
     "lora_ga_config", "megatron_core", "merge_weights", "peft_version", "qalora_group_size",
     "runtime_config"});

// The whole path must match a pattern, and its end one of a list.
bool names_module(const json& names, const std::string& module) {
  if (names.is_string()) {
    return PythonPattern(std::format("(?:{})\\z", names.get<std::string>())).matches(module);
  }
  return std::ranges::any_of(names, [&](const json& name) {
    return name.is_string() && ("." + module).ends_with("." + name.get<std::string>());
  });
}

// Going through a string or a number visits that itself.
bool is_in_chosen_layer(const json& stored, const std::string& module) {
  const json chosen = member(stored, "layers_to_transform");
  if (chosen.empty()) return true;
  const json stacks = member(stored, "layers_pattern");
  const std::vector<std::string> steps = split(module, '.');
  for (std::size_t i = 1; i < steps.size(); ++i) {
    const std::optional<std::int64_t> layer = parse_integer(steps[i]);
    if (layer && (!is_set(stacks) || names_module(stacks, steps[i - 1]))) {
      return std::count(chosen.begin(), chosen.end(), json(*layer)) > 0;
    }
  }
  return false;
}

}  // namespace

void check_adapter_keys(const json& stored, const std::string& origin) {
  expect_settings(stored, {{"peft_type", "LORA"}, {"bias", "none"}}, origin);
  // PEFT writes the keys of all its variants, and gains more with each release. One that is not set
  // leaves plain LoRA.
  for (const auto& [key, value] : stored.items()) {
    const bool is_known =
        std::ranges::count(kUsedAdapterKeys, key) + std::ranges::count(kInertAdapterKeys, key) > 0;
    if (!is_known && is_set(value)) refuse_setting(stored, key, origin);
  }
  // Others, such as PiSSA's, also change the base.
  const json init = member(stored, "init_lora_weights");
  if (init.is_string() && !matches_any({"gaussian", "eva", "orthogonal", "mica"}, init)) {
    refuse_setting(stored, "init_lora_weights", origin);
  }
}

bool is_targeted(const json& stored, const std::string& module, const std::string& origin) {
  try {
    if (names_module(member(stored, "exclude_modules"), module)) return false;
    const json targets = member(stored, "target_modules");
    if (targets.is_null() || targets == "all-linear") return true;
    if (!names_module(targets, module)) return false;
    return targets.is_string() || std::count(targets.begin(), targets.end(), json(module)) > 0 ||
           is_in_chosen_layer(stored, module);
  } catch (const Malformed& error) {
    throw InputError(std::format("{}: {}", origin, error.what()));
  }
}

}  // namespace tactus::detail
