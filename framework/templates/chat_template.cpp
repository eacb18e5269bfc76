#include "tactus/templates/chat_template.h"

#include <algorithm>

#include "tactus/core/json.h"
#include "tactus/core/text_file.h"
#include "tactus/templates/answers.h"
#include "tactus/templates/failure.h"
#include "tactus/templates/interpreter.h"
#include "tactus/templates/lexer.h"
#include "tactus/templates/parser.h"
#include "tactus/templates/text.h"

namespace tactus::detail {
namespace {

using jinja::Arena;
using jinja::Failure;
using jinja::Kind;
using jinja::Value;

Value borrow_string(const std::string& text) {
  if (find_invalid_utf8(text) != std::string::npos) throw Failure("a message is not valid UTF-8");
  return Value::string(text);
}

/// The result points into `json`.
Value borrow(Arena& arena, const nlohmann::ordered_json& json, int depth = 0) {
  jinja::check_nesting(depth);
  if (json.is_string()) return borrow_string(json.get_ref<const std::string&>());
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_float()) return Value::real(json.get<double>());
  if (json.is_number_unsigned() && !std::in_range<std::int64_t>(json.get<std::uint64_t>())) {
    throw jinja::unsupported("an integer beyond 64 bits");
  }
  if (json.is_number()) return Value::integer(json.get<std::int64_t>());
  if (!json.is_structured()) return Value::none();
  std::vector<Value> items;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (json.is_object()) items.push_back(borrow_string(item.key()));
    items.push_back(borrow(arena, *item, depth + 1));
  }
  return arena.collection(json.is_object() ? Kind::Dict : Kind::List, items);
}

Value::Items borrow_messages(Arena& arena, const nlohmann::ordered_json& json) {
  const Value messages = borrow(arena, json);
  if (!messages.is(Kind::List)) messages.reject("a list of messages");
  for (const Value& message : messages.items()) {
    if (!message.is(Kind::Dict)) message.reject("a message with a role");
  }
  return messages.items();
}

nlohmann::json settings_in(const FileMap& files, const std::string& name) {
  const auto file = files.find(name);
  return file == files.end() ? nlohmann::json::object() : parse_json_object(file->second, name);
}

/// A token is a string, or an object with its `content`.
void add_special_tokens(ChatTemplate::SpecialTokens& tokens, const nlohmann::json& settings) {
  for (const auto& [name, token] : settings.items()) {
    if (!name.ends_with("_token")) continue;
    const nlohmann::json& text = token.contains("content") ? token.at("content") : token;
    if (text.is_string()) tokens[name] = text.get<std::string>();
  }
}

ChatTemplate::SpecialTokens special_tokens_of(const FileMap& files, const nlohmann::json& config) {
  ChatTemplate::SpecialTokens tokens;
  add_special_tokens(tokens, config);
  if (const auto extra = config.find("extra_special_tokens"); extra != config.end()) {
    add_special_tokens(tokens, *extra);
  }
  // For transformers, the older file overrides a config of its own age and no other.
  if (!config.contains("added_tokens_decoder")) {
    add_special_tokens(tokens, settings_in(files, "special_tokens_map.json"));
  }
  return tokens;
}

const std::string& default_template(const nlohmann::json& setting) {
  if (setting.is_string()) return setting.get_ref<const std::string&>();
  for (const nlohmann::json& named : setting) {
    if (named.contains("name") && named.at("name") == "default" && named.contains("template") &&
        named.at("template").is_string()) {
      return named.at("template").get_ref<const std::string&>();
    }
  }
  throw InputError(
      "tokenizer_config.json: chat_template must be a string, or a list with a template named "
      "\"default\"");
}

}  // namespace

struct ChatTemplate::Parsed {
  std::string name;
  std::string source;
  SpecialTokens tokens;
  jinja::Limits limits;
  jinja::Program program;

  jinja::Output run(Value::Items messages, const Value& tools, bool add_generation_prompt) const {
    std::vector<jinja::Variable> variables = {
        {"messages", Value::collection(Kind::List, messages)},
        {"tools", tools},
        {"documents", Value::none()},
        {"add_generation_prompt", Value::boolean(add_generation_prompt)}};
    for (const auto& [key, text] : tokens) variables.push_back({key, Value::string(text)});
    return jinja::run(program, variables, limits);
  }

  InputError explain(const Failure& failure) const {
    std::string place = name;
    if (failure.offset) {
      const std::string_view before = std::string_view(source).substr(0, *failure.offset);
      const std::string_view line = before.substr(before.rfind('\n') + 1);
      place += ':' + std::to_string(std::ranges::count(before, '\n') + 1);
      place += ':' + std::to_string(jinja::count_characters(line) + 1);
    }
    return InputError{place + ": " + failure.what()};
  }
};

std::optional<ChatTemplate> ChatTemplate::of(const FileMap& files) {
  const nlohmann::json config = settings_in(files, "tokenizer_config.json");
  if (const auto file = files.find("chat_template.jinja"); file != files.end()) {
    return ChatTemplate(file->first, file->second, special_tokens_of(files, config));
  }
  const auto setting = config.find("chat_template");
  if (setting == config.end() || setting->is_null()) return {};
  return ChatTemplate("tokenizer_config.json: chat_template", default_template(*setting),
                      special_tokens_of(files, config));
}

ChatTemplate::ChatTemplate(std::string name, std::string_view source, SpecialTokens tokens,
                           const jinja::Limits& limits) {
  Parsed parsed{.name = std::move(name), .tokens = std::move(tokens), .limits = limits};
  try {
    if (source.size() > jinja::kLongestTemplate) throw Failure("the template is over 1 MiB");
    parsed.source = jinja::normalise_lines(source);
    if (const std::size_t bad = find_invalid_utf8(parsed.source); bad != std::string::npos) {
      throw Failure("the template is not valid UTF-8", bad);
    }
    parsed.program = jinja::parse(parsed.source);
  } catch (const Failure& failure) {
    throw parsed.explain(failure);
  }
  parsed_ = std::make_shared<const Parsed>(std::move(parsed));
}

std::string ChatTemplate::prompt(const nlohmann::ordered_json& messages,
                                 const nlohmann::ordered_json& tools) const {
  try {
    Arena arena(parsed_->limits);
    return parsed_->run(borrow_messages(arena, messages), borrow(arena, tools), true).text;
  } catch (const Failure& failure) {
    throw parsed_->explain(failure);
  }
}

RenderedChat ChatTemplate::render(const nlohmann::ordered_json& messages,
                                  const nlohmann::ordered_json& tools) const {
  try {
    Arena arena(parsed_->limits);
    const Value::Items turns = borrow_messages(arena, messages);
    const Value offered = borrow(arena, tools);
    jinja::Output output = parsed_->run(turns, offered, false);
    if (output.lost_block) {
      throw jinja::unsupported("a generation block in a macro or a set block", output.lost_block);
    }
    if (!parsed_->program.marks_answers) {
      const auto render_other = [&](Value::Items others, bool add_generation_prompt) {
        return parsed_->run(others, offered, add_generation_prompt).text;
      };
      const auto eos = parsed_->tokens.find("eos_token");
      output.generated = jinja::find_answers(arena, render_other, turns, output.text,
                                             eos == parsed_->tokens.end() ? "" : eos->second);
    }
    return {std::move(output.text), std::move(output.generated)};
  } catch (const Failure& failure) {
    throw parsed_->explain(failure);
  }
}

}  // namespace tactus::detail
