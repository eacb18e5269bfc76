#include "interop/adapters/adapter_config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "checkpoint/adapter_files.h"
#include "core/json.h"
#include "core/supported_settings.h"
#include "interop/adapters/adapter_keys.h"
#include "interop/adapters/token_layers.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

struct PeftTask {
  std::string_view type;
  std::string_view class_ending;
};

constexpr std::array<PeftTask, 5> kPeftTasks = {{{"SEQ_CLS", "ForSequenceClassification"},
                                                 {"TOKEN_CLS", "ForTokenClassification"},
                                                 {"QUESTION_ANS", "ForQuestionAnswering"},
                                                 {"CAUSAL_LM", "ForCausalLM"},
                                                 {"CAUSAL_LM", "LMHeadModel"}}};

std::string string_member(const nlohmann::json& object, const char* key) {
  const nlohmann::json value = member(object, key);
  return value.is_null() ? "" : value.get<std::string>();
}

std::string model_class_in(const nlohmann::json& stored, const std::string& origin) {
  const std::string type = string_member(stored, "task_type");
  const auto* const task = std::ranges::find(kPeftTasks, type, &PeftTask::type);
  if (task != kPeftTasks.end()) return std::string(task->class_ending);
  if (!type.empty() && type != "FEATURE_EXTRACTION") refuse_setting(stored, "task_type", origin);
  return string_member(member(stored, "auto_mapping"), "base_model_class");
}

nlohmann::json read_small_object(const std::filesystem::path& file) {
  check_small(file);
  return read_json_object(file);
}

}  // namespace

AdapterConfig AdapterConfig::read(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kAdapterConfigFile;
  const nlohmann::json stored = read_small_object(file);
  check_adapter_keys(stored, file);
  AdapterConfig config;
  try {
    config.base = {string_member(stored, "base_model_name_or_path"),
                   string_member(stored, "revision")};
    if (std::filesystem::exists(folder / kBaseChecksumFile)) {
      config.base.checksum = read_small_object(folder / kBaseChecksumFile).at("checksum");
    }
    config.model_class = model_class_in(stored, file);
    config.rank = stored.value("r", config.rank);
    config.alpha = stored.value("lora_alpha", config.alpha);
    config.use_rslora = member(stored, "use_rslora") == true;
    config.fan_in_fan_out = member(stored, "fan_in_fan_out") == true;
    config.ensure_weight_tying = member(stored, "ensure_weight_tying") == true;
    if (const nlohmann::json saved = member(stored, "modules_to_save"); is_set(saved)) {
      saved.get_to(config.modules_to_save);
    }
    if (const nlohmann::json tokens = member(stored, "trainable_token_indices"); is_set(tokens)) {
      (tokens.is_array() ? nlohmann::json{{"", tokens}} : tokens).get_to(config.trainable_tokens);
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError(std::format("{}: {}", file.string(), error.what()));
  }
  if (config.rank < 1) throw InputError(file.string() + ": r must be at least 1");
  return config;
}

FileMap AdapterConfig::files() const {
  using nlohmann::json;
  json config = {
      {"peft_type", "LORA"},
      {"task_type", nullptr},
      {"base_model_name_or_path", base.name},
      {"revision", base.revision.empty() ? json() : json(base.revision)},
      {"r", rank},
      // PEFT declares it an integer, and some of its readers insist.
      {"lora_alpha", alpha == std::round(alpha) ? json(std::llround(alpha)) : json(alpha)},
      {"lora_dropout", 0.0},
      {"use_rslora", use_rslora},
      {"fan_in_fan_out", fan_in_fan_out},
      {"bias", "none"},
      {"target_modules", target_modules},
      {"modules_to_save", modules_to_save.empty() ? json() : json(modules_to_save)},
      {"inference_mode", true}};
  if (!trainable_tokens.empty()) config["trainable_token_indices"] = trainable_tokens;
  const auto* const task = std::ranges::find_if(
      kPeftTasks, [&](const PeftTask& each) { return model_class.ends_with(each.class_ending); });
  if (task != kPeftTasks.end()) {
    config["task_type"] = task->type;
  } else {
    config["auto_mapping"] = {{"base_model_class", model_class},
                              {"parent_library", "transformers"}};
  }
  return {{kAdapterConfigFile, json_text(config)},
          {kBaseChecksumFile, json_text({{"checksum", base.checksum}})}};
}

double AdapterConfig::scale() const {
  return alpha / (use_rslora ? std::sqrt(rank) : static_cast<double>(rank));
}

bool AdapterConfig::holds(const std::string& weight) const {
  return weight.ends_with(kLoraA) || weight.ends_with(kLoraB) || weight.ends_with(kTokenRows) ||
         std::ranges::any_of(modules_to_save, [&](const std::string& module) {
           return weight.starts_with(module + ".");
         });
}

bool AdapterConfig::is_of_saved_module(const std::string& weight) const {
  return std::ranges::any_of(modules_to_save, [&](const std::string& module) {
    return weight.find(module + ".") != std::string::npos;
  });
}

std::vector<std::int64_t> AdapterConfig::tokens_in(const std::string& rows) const {
  for (const auto& [layer, ids] : trainable_tokens) {
    if (layer.empty() ? is_of_word_embeddings(rows)
                      : rows.ends_with(layer + std::string(kTokenRows))) {
      return ids;
    }
  }
  // PEFT may also store the embeddings' rows under the name of the layer that is tied to them.
  const bool follows = is_of_output_layer(rows) && trainable_tokens.size() == 1;
  return follows ? trainable_tokens.begin()->second : std::vector<std::int64_t>();
}

}  // namespace tactus::detail
