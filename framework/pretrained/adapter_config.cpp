#include "tactus/pretrained/adapter_config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

#include "tactus/checkpoint/adapter_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/json.h"
#include "tactus/core/supported_settings.h"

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

// Each of these, if it is set, makes the adapter something other than one scale × B × A.
constexpr std::array kVariantKeys = {"use_dora",
                                     "rank_pattern",
                                     "alpha_pattern",
                                     "lora_bias",
                                     "layer_replication",
                                     "target_parameters",
                                     "trainable_token_indices",
                                     "alora_invocation_tokens",
                                     "use_qalora",
                                     "use_bdlora",
                                     "arrow_config",
                                     "kasa_config",
                                     "monteclora_config",
                                     "megatron_config"};

void check_plain_lora(const nlohmann::json& stored, const std::string& origin) {
  expect_settings(stored, {{"peft_type", "LORA"}, {"bias", "none"}}, origin);
  const auto refuse = [&](const char* key) {
    throw InputError(std::format("{}: {} is {}, which is not supported", origin, key,
                                 json_line(stored[key]).substr(0, 200)));
  };
  for (const char* const key : kVariantKeys) {
    if (const nlohmann::json value = member(stored, key); !value.empty() && value != false) {
      refuse(key);
    }
  }
  // Others, such as PiSSA's, also change the base.
  const nlohmann::json init = member(stored, "init_lora_weights");
  if (init.is_string() && init != "gaussian" && init != "eva" && init != "orthogonal") {
    refuse("init_lora_weights");
  }
}

std::string string_member(const nlohmann::json& object, const char* key) {
  const nlohmann::json value = member(object, key);
  return value.is_null() ? "" : value.get<std::string>();
}

std::string model_class_in(const nlohmann::json& stored) {
  const auto* const task =
      std::ranges::find(kPeftTasks, string_member(stored, "task_type"), &PeftTask::type);
  return task != kPeftTasks.end()
             ? std::string(task->class_ending)
             : string_member(member(stored, "auto_mapping"), "base_model_class");
}

nlohmann::json read_small_object(const std::filesystem::path& file) {
  check_small(file);
  return read_json_object(file);
}

}  // namespace

AdapterConfig AdapterConfig::read(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kAdapterConfigFile;
  const nlohmann::json stored = read_small_object(file);
  check_plain_lora(stored, file);
  AdapterConfig config;
  try {
    config.base = {string_member(stored, "base_model_name_or_path"),
                   string_member(stored, "revision")};
    if (std::filesystem::exists(folder / kBaseChecksumFile)) {
      config.base.checksum = read_small_object(folder / kBaseChecksumFile).at("checksum");
    }
    config.model_class = model_class_in(stored);
    config.rank = stored.value("r", config.rank);
    config.alpha = stored.value("lora_alpha", config.alpha);
    config.use_rslora = member(stored, "use_rslora") == true;
    config.fan_in_fan_out = member(stored, "fan_in_fan_out") == true;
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
  return weight.ends_with(kLoraA) || weight.ends_with(kLoraB) ||
         std::ranges::any_of(modules_to_save, [&](const std::string& module) {
           return weight.starts_with(module + ".");
         });
}

}  // namespace tactus::detail
