#include "tactus/pretrained/sentence_transformers.h"

#include <algorithm>
#include <format>
#include <functional>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "core/unknown_keys.h"
#include "interop/hub/sentence_modules.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

json settings_of(const EmbeddingSteps& steps) {
  return parse_json_object(steps.settings.value_or("{}"), kModelFile);
}

std::string prompt_in(const json& settings, const std::string& name) {
  const json prompt = member(member(settings, "prompts"), name);
  return prompt.is_string() ? prompt.get<std::string>() : "";
}

[[noreturn]] void fail_for_module(const ModelDescription& model, const SentenceModule& module,
                                  std::string_view supported) {
  throw InputError(std::format("{}: the module {} is not supported; {}",
                               model.at(kModulesFile).origin, excerpt(module.type), supported));
}

bool is_root_transformer(const SentenceModule& module) {
  return module.type == "Transformer" && module.folder.empty();
}

void read_modules(const ModelDescription& model, EmbeddingSteps& steps) {
  const std::vector<SentenceModule> modules = modules_of(model);
  for (std::size_t i = 0; i < modules.size(); ++i) {
    const SentenceModule& module = modules[i];
    if (i == 1 && module.type == "Pooling") {
      read_pooling_config(model, module, steps);
    } else if (i > 1 && module.type == "Normalize") {
      check_normalize_config(model, module);
      steps.normalizes = true;
    } else if (i > 0 || !is_root_transformer(module)) {
      fail_for_module(model, module, "Transformer, Pooling and Normalize are, in that order");
    }
  }
}

void check_model_settings(const ModelDescription& model, const char* type) {
  const std::string& origin = model.at(kModelFile).origin;
  expect_settings(model.json(kModelFile), {{"model_type", type}}, origin);
  refuse_unknown_keys(model.json(kModelFile),
                      {"model_type", "prompts", "default_prompt_name", "similarity_fn_name",
                       "truncate_dim", "activation_fn", "requirements", "keep_in_fp32_modules"},
                      origin);
}

void read_model_settings(const ModelDescription& model, EmbeddingSteps& steps) {
  if (!model.has(kModelFile)) return;
  check_model_settings(model, "SentenceTransformer");
  const json settings = model.json(kModelFile);
  const auto stated = [&](const char* key, const std::function<bool(const json&)>& is_valid) {
    json value = member(settings, key);
    if (value.is_null() || is_valid(value)) return value;
    throw InputError(std::format("{}: {} is {}, which is not supported",
                                 model.at(kModelFile).origin, key,
                                 json_line(value).substr(0, 100)));
  };
  const json prompts = stated("prompts", [](const json& all) {
    return all.is_object() && std::ranges::all_of(all, [](const json& prompt) {
             return prompt.is_string() || prompt.is_null();
           });
  });
  const json usual = stated("default_prompt_name", [&](const json& name) {
    return name == "query" || name == "document" ||
           (name.is_string() && prompts.contains(name.get<std::string>()));
  });
  const json width =
      stated("truncate_dim", [](const json& dim) { return dim.is_number_integer() && dim > 0; });
  const std::vector<std::string> names = similarity_names();
  const json similarity = stated("similarity_fn_name", [&](const json& name) {
    return name.is_string() && std::ranges::count(names, name.get<std::string>()) > 0;
  });

  steps.settings = model.at(kModelFile).contents;
  steps.prompts.query = prompt_in(settings, "query");
  steps.prompts.document = prompt_in(settings, "document");
  if (!usual.is_null()) steps.default_prompt = usual.get<std::string>();
  if (!width.is_null()) steps.kept_width = width.get<std::int64_t>();
  if (similarity.is_null()) return;
  steps.similarity = static_cast<Similarity>(
      std::ranges::find(names, similarity.get<std::string>()) - names.begin());
}

json pooling_config(const EmbeddingSteps& steps, std::int64_t width) {
  json pooling = {{"word_embedding_dimension", width}};
  if (!steps.pools_prompt) pooling["include_prompt"] = false;
  if (std::ranges::is_sorted(steps.poolings)) {
    for (std::size_t i = 0; i < kPoolingNames.size(); ++i) {
      pooling[kPoolingNames.at(i).flag] =
          std::ranges::count(steps.poolings, static_cast<Pooling>(i)) > 0;
    }
  } else {
    for (const Pooling each : steps.poolings) {
      pooling["pooling_mode"].push_back(kPoolingNames.at(static_cast<std::size_t>(each)).mode);
    }
  }
  return pooling;
}

// Without a max_seq_length, the tokenizer's counts.
json encoder_config(const Prompts& prompts) {
  json config = json::object();
  if (prompts.lowercases) config["do_lower_case"] = true;
  if (prompts.message == Prompts::Message::None) return config;
  json call = {{"method", "forward"}, {"method_output_name", "last_hidden_state"}};
  config["modality_config"]["text"] = call;
  call["format"] = prompts.message == Prompts::Message::Flat ? "flat" : "structured";
  config["modality_config"]["message"] = call;
  config["module_output_name"] = "token_embeddings";
  return config;
}

// What was read, with a recipe's changes.
json model_settings(const EmbeddingSteps& steps) {
  json settings = settings_of(steps);
  for (const auto& [name, prompt] :
       {std::pair("query", steps.prompts.query), std::pair("document", steps.prompts.document)}) {
    if (prompt != prompt_in(settings, name)) settings["prompts"][name] = prompt;
  }
  if (steps.similarity != Similarity::Cosine || settings.contains("similarity_fn_name")) {
    settings["similarity_fn_name"] =
        similarity_names().at(static_cast<std::size_t>(steps.similarity));
  }
  return settings;
}

// The last part of the class's path, and the file that has it.
std::optional<std::pair<std::string, std::string>> stated_activation(
    const ModelDescription& model) {
  const json config = model.json("config.json");
  // The newest form first.
  for (const auto& [file, stated] :
       {std::pair(kModelFile, member(model.json(kModelFile), "activation_fn")),
        std::pair("config.json", member(member(config, "sentence_transformers"), "activation_fn")),
        std::pair("config.json", member(config, "sbert_ce_default_activation_function"))}) {
    if (stated.is_string()) {
      return std::pair(split(stated.get<std::string>(), '.').back(), model.at(file).origin);
    }
  }
  return {};
}

}  // namespace

std::vector<std::string> similarity_names() { return {"cosine", "dot", "euclidean", "manhattan"}; }

std::string EmbeddingSteps::prompt_named(const std::string& name) const {
  if (name == "query") return prompts.query;
  if (name == "document") return prompts.document;
  json all = member(settings_of(*this), "prompts");
  if (all.contains(name)) return prompt_in(settings_of(*this), name);
  all["query"] = all["document"] = "";
  std::vector<std::string> names;
  for (const auto& [known, prompt] : all.items()) names.push_back(known);
  throw InputError(
      std::format("the model has no prompt {}{}", excerpt(name), suggestion(name, names)));
}

EmbeddingSteps embedding_steps(const ModelDescription& model) {
  EmbeddingSteps steps;
  if (!model.has(kModulesFile)) {
    if (model.is_class("ForCausalLM")) steps.poolings = {Pooling::Last};
    steps.prompts.message = inferred_message(model);
    return steps;
  }
  // With a pooling of the user's choice, whatever else can be read still counts.
  const auto attempt = [&](const std::function<void()>& read) {
    try {
      read();
    } catch (const InputError& error) {
      if (!steps.unsupported) steps.unsupported = error.what();
    }
  };
  attempt([&] { read_modules(model, steps); });
  attempt([&] {
    steps.prompts = read_encoder_config(model, "feature-extraction", "last_hidden_state");
  });
  attempt([&] { read_model_settings(model, steps); });
  return steps;
}

// In the older form as far as that goes, since every version reads it.
FileMap embedding_files(const EmbeddingSteps& steps, std::int64_t width) {
  json modules = json::array();
  const auto add_module = [&](const std::string& type) {
    const std::size_t index = modules.size();
    modules.push_back({{"idx", index},
                       {"name", std::to_string(index)},
                       {"path", index == 0 ? "" : std::format("{}_{}", index, type)},
                       {"type", "sentence_transformers.models." + type}});
  };
  add_module("Transformer");
  add_module("Pooling");
  if (steps.normalizes) add_module("Normalize");

  FileMap files;
  for (const auto& [name, contents] :
       {std::pair(kModulesFile, modules),
        std::pair("1_Pooling/config.json", pooling_config(steps, width)),
        std::pair(kEncoderFile, encoder_config(steps.prompts)),
        std::pair(kModelFile, model_settings(steps))}) {
    if (!contents.empty()) files[name] = json_text(contents);
  }
  return files;
}

bool is_sentence_transformer(const ModelDescription& model) {
  return std::ranges::count(modules_of(model), "Pooling", &SentenceModule::type) > 0;
}

std::optional<std::int64_t> embedding_length(const ModelDescription& model) {
  json stated = member(model.json(encoder_file_of(model)), "max_seq_length");
  if (stated.is_null() && is_sentence_transformer(model)) {
    stated = member(model.json("tokenizer_config.json"), "model_max_length");
  }
  if (!stated.is_number() || stated < 1 || stated > 1e9) return {};
  const json positions = member(model.json("config.json"), "max_position_embeddings");
  return (positions.is_number_integer() && positions < stated ? positions : stated)
      .get<std::int64_t>();
}

void check_cross_encoder(const ModelDescription& model) {
  if (!model.is_class("SequenceClassification")) return;
  const json problem = member(model.json("config.json"), "problem_type");
  const bool has_rival_classes = model.labels().size() != 1 && problem != "regression" &&
                                 problem != "multi_label_classification";
  if (const auto activation = stated_activation(model);
      activation && !matches_any({"Identity", "Softmax"}, activation->first) && has_rival_classes) {
    throw InputError(
        std::format("{}: the activation function {} is not supported for several classes",
                    activation->second, excerpt(activation->first)));
  }
  if (member(model.json(kModelFile), "model_type") != "CrossEncoder") return;
  for (const SentenceModule& module : modules_of(model)) {
    if (!is_root_transformer(module)) fail_for_module(model, module, "only Transformer is");
  }
  check_model_settings(model, "CrossEncoder");
  expect_settings(model.json(kModelFile), {{"default_prompt_name", nullptr}},
                  model.at(kModelFile).origin);
  const Prompts prompts = read_encoder_config(model, "sequence-classification", "logits");
  if (prompts == Prompts()) return;
  throw InputError(std::format(
      "{}: {} is not supported for a cross-encoder", model.at(encoder_file_of(model)).origin,
      prompts.lowercases ? "do_lower_case" : "a modality_config of messages"));
}

bool declares_sigmoid(const ModelDescription& model) {
  const auto activation = stated_activation(model);
  if (!activation) {
    // That is a CrossEncoder's default. Other files do not show that they are one's.
    return model.labels().size() == 1 &&
           (member(model.json(kModelFile), "model_type") == "CrossEncoder" ||
            model.json("config.json").contains("sentence_transformers"));
  }
  const auto& [name, origin] = *activation;
  if (name == "Sigmoid" || name == "Identity") return name == "Sigmoid";
  throw InputError(
      std::format("{}: the activation function {} is not supported", origin, excerpt(name)));
}

std::vector<std::string> module_configs(const ModelDescription& model) {
  std::vector<std::string> names;
  for (const SentenceModule& module : modules_of(model)) {
    if (!module.folder.empty()) names.push_back(module.config());
  }
  if (model.has(kModulesFile) && !model.has(kEncoderFile)) {
    names.insert(names.end(), kOlderEncoderFiles.begin(), kOlderEncoderFiles.end());
  }
  return names;
}

bool is_embedding_file(const std::string& name) {
  return matches_any({kModulesFile, "sentence_*_config.json", kModelFile, "*/config.json"}, name);
}

}  // namespace tactus::detail
