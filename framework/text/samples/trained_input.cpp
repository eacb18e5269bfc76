#include "text/samples/trained_input.h"

#include <algorithm>
#include <array>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"

namespace tactus::detail {
namespace {

constexpr const char* kInputKey = "tactus_input";
constexpr std::array kChoiceKeys = {"layout",  "too_long", "label_separator", "only_label", "lists",
                                    "strings", "chat",     "system_prompt",   "answer"};

// A program's own type of data may mean anything by the key.
bool is_column(const Value& value) {
  if (value.is_list()) return std::ranges::all_of(value.items, is_column);
  const auto* const number = value.as<std::int64_t>();
  const auto* const name = value.as<std::string>();
  return (number != nullptr && *number >= 0) || (name != nullptr && !name->empty());
}

// Going through a name or a number visits that itself.
std::vector<Column> columns_in(const nlohmann::json& stored) {
  std::vector<Column> columns;
  for (const nlohmann::json& column : stored) {
    if (column.is_string()) columns.emplace_back(column.get<std::string>());
    if (column.is_number_unsigned()) columns.emplace_back(column.get<std::int64_t>());
  }
  return columns;
}

nlohmann::json json_of(const std::vector<Column>& columns) {
  nlohmann::json list;
  for (const Column& column : columns) {
    list.push_back(column.number ? nlohmann::json(*column.number) : nlohmann::json(column.name));
  }
  return list;
}

// New rows may have the usual names instead.
ChatColumns chat_columns_in(const std::function<std::string(const char*)>& text_at) {
  const auto column = [&](const char* key) {
    return text_at(key).empty() ? std::nullopt : std::optional(text_at(key));
  };
  return {column("messages"),     column("prompt"), column("completion"), column("system"),
          /*are_required=*/false, column("chosen"), column("rejected"),   column("margin")};
}

// transformers writes 1e30 for no limit.
std::optional<std::int64_t> length_in(const nlohmann::json& stated) {
  return stated.is_number() && stated > 2 && stated <= 1e9
             ? std::optional(stated.get<std::int64_t>())
             : std::nullopt;
}

std::optional<std::int64_t> within_positions(std::optional<std::int64_t> length,
                                             const nlohmann::json& config) {
  const std::optional<std::int64_t> positions =
      length_in(member(config, "max_position_embeddings"));
  return length && (!positions || *length < *positions) ? length : positions;
}

nlohmann::json stored_form_of(const TrainedInput& input) {
  nlohmann::json stored = {{"type", input.type}};
  if (!input.columns.empty()) stored["columns"] = json_of(input.columns);
  const nlohmann::json labels = json_of(input.labels);
  if (!labels.empty()) stored["label"] = labels.size() == 1 ? labels[0] : labels;
  for (const auto& [key, value] : input.choices) stored[key] = value;
  for (const auto& [key, column] : input.chat.by_key()) stored[key] = column;
  if (input.stride) stored["stride"] = *input.stride;
  if (input.delimiter) stored["delimiter"] = std::string(1, *input.delimiter);
  if (input.header) stored["header"] = *input.header;
  return stored;
}

}  // namespace

TrainedInput TrainedInput::of_recipe(const Value& recipe) {
  TrainedInput input;
  const Value* table = recipe.find("data.train");
  if (table == nullptr) return input;
  if (const Value* const length = table->find("max_length")) {
    input.max_length = OptionType<std::int64_t>::read(*length);
  }
  const Value& whole = *table;
  if (const Value* const sources = table->find("sources")) table = &sources->items.at(0);
  input.type = table->text_at("type");
  input.chat = chat_columns_in([&](const char* key) { return table->text_at(key); });
  const bool has_columns = matches_any({"table", "parquet", "conll"}, input.type);
  if (const Value* const named = table->find(has_columns ? "text" : "field")) {
    input.columns = OptionType<std::vector<Column>>::read(*named);
  }
  if (const Value* const named = table->find("label"); named != nullptr && is_column(*named)) {
    input.labels = OptionType<std::vector<Column>>::read(*named);
  }
  for (const char* const key : kChoiceKeys) {
    if (const std::string value = table->text_at(key, whole.text_at(key)); !value.empty()) {
      input.choices[key] = value;
    }
  }
  if (const Value* const chat = table->find("chat");
      chat != nullptr && chat->as<bool>() != nullptr) {
    input.choices["chat"] = *chat->as<bool>() ? "true" : "false";
  }
  if (const Value* const sources = whole.find("sources");
      sources != nullptr && input.type != "chat") {
    for (const Value& source : sources->items) {
      if (source.text_at("type") == "chat") input.choices["chat"] = "true";
    }
  }
  if (const Value* const stride = table->find("stride");
      stride != nullptr && stride->as<std::int64_t>() != nullptr) {
    input.stride = *stride->as<std::int64_t>();
  }
  if (const std::string stated = table->text_at("delimiter"); !stated.empty()) {
    input.delimiter = stated[0];
  }
  if (const Value* const stated = table->find("header")) {
    input.header = OptionType<bool>::read(*stated);
  }
  return input;
}

TrainedInput TrainedInput::of_model(const ModelDescription& model) {
  const nlohmann::json config = model.json("tokenizer_config.json");
  const nlohmann::json stored = member(config, kInputKey);
  const auto text_at = [&](const char* key) {
    return member(stored, key).is_string() ? stored[key].get<std::string>() : "";
  };
  TrainedInput input{.type = text_at("type"),
                     .columns = columns_in(member(stored, "columns")),
                     .labels = columns_in(member(stored, "label")),
                     .chat = chat_columns_in(text_at)};
  // `max_len` is its older name.
  const auto length = length_in(
      member(config, config.contains("model_max_length") ? "model_max_length" : "max_len"));
  if (length) input.max_length = within_positions(length, model.json("config.json"));
  if (const auto trained = length_in(member(stored, "max_length"))) input.max_length = trained;
  for (const char* const key : kChoiceKeys) {
    if (!text_at(key).empty()) input.choices[key] = text_at(key);
  }
  if (member(stored, "stride").is_number_unsigned()) {
    input.stride = stored["stride"].get<std::int64_t>();
  }
  if (!text_at("delimiter").empty()) input.delimiter = text_at("delimiter")[0];
  if (member(stored, "header").is_boolean()) input.header = stored["header"].get<bool>();
  const nlohmann::json inputs = member(config, "model_input_names");
  input.has_token_types = member(model.json("config.json"), "type_vocab_size") < 2 ||
                          !inputs.is_array() ||
                          std::count(inputs.begin(), inputs.end(), "token_type_ids") > 0;
  return input;
}

void record_trained_input(const TrainedInput& input, FileMap& files) {
  constexpr const char* kFile = "tokenizer_config.json";
  if (!files.contains(kFile)) return;
  nlohmann::json config = parse_json_object(files.at(kFile), kFile);
  const nlohmann::json model = files.contains("config.json")
                                   ? parse_json(files.at("config.json"), "config.json")
                                   : nlohmann::json();
  // Tuning a model that writes on short texts does not shorten what it can read.
  const bool writes = files.contains("generation_config.json");
  const std::optional<std::int64_t> length = within_positions(input.max_length, model);
  if (length && !writes) config["model_max_length"] = *length;
  // A pipeline gives the model all that the tokenizer lists, and some models take no token types.
  if (model.contains("model_type") && !model.contains("type_vocab_size") &&
      config.contains("model_input_names")) {
    config["model_input_names"] = {"input_ids", "attention_mask"};
  }
  if (!input.type.empty()) {
    config[kInputKey] = stored_form_of(input);
    if (length && writes) config[kInputKey]["max_length"] = *length;
  }
  files[kFile] = json_text(config);
}

}  // namespace tactus::detail
