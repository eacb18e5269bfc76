#include "interop/hub/sentence_modules.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "core/unknown_keys.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// The other keys are read elsewhere, or change nothing.
void expect_only(const json& stored, const json& supported, std::vector<std::string> others,
                 const std::string& place) {
  expect_settings(stored, supported, place);
  for (const auto& [key, value] : supported.items()) others.push_back(key);
  refuse_unknown_keys(stored, others, place);
}

Prompts::Message read_modalities(const ModelDescription& model, const json& modalities,
                                 const std::string& output, const std::string& place) {
  const json call = {{"method", "forward"}, {"method_output_name", output}};
  // Images and sounds are no concern of a text.
  refuse_unknown_keys(modalities, {"text", "message", "*image*", "*audio*", "*video*"}, place);
  if (!modalities.contains("message")) {
    expect_only(member(modalities, "text"), call, {}, place + ": text");
    return Prompts::Message::None;
  }
  expect_only(modalities["message"], call, {"format"}, place + ": message");
  const json format = member(modalities["message"], "format");
  if (format == "flat") return Prompts::Message::Flat;
  if (format == "structured") return Prompts::Message::Structured;
  expect_settings(modalities["message"], {{"format", "auto"}}, place + ": message");
  return std::max(inferred_message(model), Prompts::Message::Flat);
}

std::vector<Pooling> poolings_in(const json& config, const std::string& origin) {
  std::vector<Pooling> poolings;
  for (const json& mode : member(config, "pooling_mode")) {
    const auto* const known = std::ranges::find(
        kPoolingNames, mode.is_string() ? mode.get<std::string>() : "", &PoolingName::mode);
    if (known == kPoolingNames.end()) {
      throw InputError(std::format("{}: pooling_mode is {}, which is not supported", origin,
                                   json_line(mode).substr(0, 100)));
    }
    poolings.push_back(static_cast<Pooling>(known - kPoolingNames.begin()));
  }
  if (!poolings.empty()) return poolings;
  for (std::size_t i = 0; i < kPoolingNames.size(); ++i) {
    if (member(config, kPoolingNames.at(i).flag) == true) {
      poolings.push_back(static_cast<Pooling>(i));
    }
  }
  return poolings.empty() ? std::vector{Pooling::Mean} : poolings;
}

}  // namespace

std::vector<SentenceModule> modules_of(const ModelDescription& model) {
  if (!model.has(kModulesFile)) return {};
  const ModelDescription::File& file = model.at(kModulesFile);
  std::vector<SentenceModule> modules;
  for (const json& entry : parse_json(file.contents, file.origin)) {
    if (!member(entry, "type").is_string() || !member(entry, "path").is_string() ||
        matches_any({".*", "*/*", "*\\\\*"}, entry["path"])) {
      throw InputError(
          file.origin +
          ": expected a list of modules, each with a type and a folder beside the file");
    }
    // `kwargs` names arguments that a caller may pass on.
    refuse_unknown_keys(entry, {"idx", "name", "path", "type", "kwargs"}, file.origin);
    const std::string type = entry["type"];
    modules.push_back({type.starts_with("sentence_transformers.") ? split(type, '.').back() : type,
                       entry["path"]});
  }
  return modules;
}

std::string encoder_file_of(const ModelDescription& model) {
  const auto* const older =
      std::ranges::find_if(kOlderEncoderFiles, [&](const char* name) { return model.has(name); });
  return model.has(kEncoderFile) || older == kOlderEncoderFiles.end() ? kEncoderFile : *older;
}

Prompts read_encoder_config(const ModelDescription& model, const std::string& task,
                            const std::string& output) {
  const std::string file = encoder_file_of(model);
  if (!model.has(file)) return {};
  const json config = model.json(file);
  const std::string& origin = model.at(file).origin;
  json supported = {{"transformer_task", task},
                    {"module_output_name", output == "logits" ? "scores" : "token_embeddings"}};
  for (const char* const key : {"model_args", "tokenizer_args", "config_args", "model_kwargs",
                                "processor_kwargs", "config_kwargs", "processing_kwargs"}) {
    supported[key] = json::object();
  }
  for (const char* const key :
       {"query_length", "document_length", "query_expansion", "tokenizer_name_or_path"}) {
    supported[key] = nullptr;
  }
  expect_only(config, supported,
              {"max_seq_length", "do_lower_case", "modality_config", "unpad_inputs", "backend"},
              origin);
  return {.lowercases = member(config, "do_lower_case") == true,
          .message = read_modalities(model, member(config, "modality_config"), output,
                                     origin + ": modality_config")};
}

Prompts::Message inferred_message(const ModelDescription& model) {
  const json source = model.has("chat_template.jinja")
                          ? json(model.at("chat_template.jinja").contents)
                          : member(model.json("tokenizer_config.json"), "chat_template");
  if (source.is_null()) return Prompts::Message::None;
  const bool reads_parts =
      !source.is_string() ||
      matches_any({"*content\\[0]*", "*.type*", "*'type'*", "*\"type\"*", "*message.content\\[*"},
                  source);
  return reads_parts ? Prompts::Message::Structured : Prompts::Message::Flat;
}

void read_pooling_config(const ModelDescription& model, const SentenceModule& module,
                         EmbeddingSteps& steps) {
  if (!model.has(module.config())) {
    throw InputError(std::format("{}: the pooling's {} is missing", model.at(kModulesFile).origin,
                                 module.config()));
  }
  const json config = model.json(module.config());
  const std::string& origin = model.at(module.config()).origin;
  steps.pools_prompt = member(config, "include_prompt") != false;
  steps.poolings = poolings_in(config, origin);
  std::vector<std::string> known = {"embedding_dimension", "word_embedding_dimension",
                                    "pooling_mode", "include_prompt"};
  std::ranges::transform(kPoolingNames, std::back_inserter(known), &PoolingName::flag);
  refuse_unknown_keys(config, known, origin);
}

void check_normalize_config(const ModelDescription& model, const SentenceModule& module) {
  if (!model.has(module.config())) return;
  expect_only(
      model.json(module.config()),
      {{"module_input_name", "sentence_embedding"}, {"module_output_name", "sentence_embedding"}},
      {}, model.at(module.config()).origin);
}

}  // namespace tactus::detail
