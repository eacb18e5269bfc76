#include "rewards/scorers/tool_calls.h"

#include <algorithm>

#include "core/strings.h"
#include "rewards/scorers/literal_reader.h"

namespace tactus::detail {
namespace {

using nlohmann::json;
using Calls = std::vector<WrittenCall>;

const json* member_among(const json& object, std::initializer_list<const char*> keys) {
  for (const char* const key : keys) {
    if (object.contains(key)) return &object.at(key);
  }
  return nullptr;
}

// OpenAI has them as a string of JSON.
json arguments_from(const json* given) {
  if (given == nullptr || given->is_null()) return json::object();
  if (!given->is_string()) return *given;
  const std::string_view text = trim(given->get_ref<const std::string&>());
  LiteralReader reader(text);
  const std::optional<json> inner = reader.json();
  if (inner && reader.rest().empty()) return *inner;
  return text.empty() ? json::object() : *given;
}

// Unless `is_call` says so, an object that has a name and no arguments is only data.
void add_json_calls(const json& value, bool is_call, Calls& calls) {
  if (value.is_array()) {
    for (const json& each : value) add_json_calls(each, is_call, calls);
    return;
  }
  const json* const inner = member_among(value, {"tool_calls", "function", "function_call"});
  if (inner != nullptr && inner->is_structured()) {
    add_json_calls(*inner, true, calls);
    return;
  }
  const json* const name = member_among(value, {"name", "tool_name"});
  const json* const arguments = member_among(value, {"arguments", "parameters"});
  if (name != nullptr && name->is_string() && (is_call || arguments != nullptr)) {
    calls.push_back({name->get<std::string>(), arguments_from(arguments)});
  }
}

/// Each form reads from the front of the text, and finds no calls if that is not of its form.
class CallReader : public LiteralReader {
 public:
  using LiteralReader::LiteralReader;

  // Hermes, Qwen, Llama 3, Mistral, Cohere, OpenAI.
  Calls as_json() {
    const bool is_tagged = take("<tool_call>");
    Calls calls;
    if (const auto value = json()) add_json_calls(*value, is_tagged, calls);
    return calls;
  }

  // Llama 3.2, LFM2.
  Calls as_python() {
    if (!take("[")) return {};
    Calls calls;
    while (calls.empty() || take(",")) {
      std::string function = name();
      if (function.empty() || !rest().starts_with('(') || !take("(")) return {};
      auto arguments = keyword_arguments();
      if (!arguments) return {};
      calls.push_back({std::move(function), std::move(*arguments)});
    }
    return take("]") ? calls : Calls();
  }

  // Qwen3-Coder, and with JSON within it Llama 3.1.
  Calls as_xml() {
    take("<tool_call>");
    if (!take("<function=")) return {};
    WrittenCall call{name()};
    if (!take(">")) return {};
    if (auto arguments = json()) call.arguments = std::move(*arguments);
    while (call.arguments.is_object() && take("<parameter=")) {
      if (!add_untyped(">", "", "</parameter>", call)) return {};
    }
    return take("</function>") ? Calls{call} : Calls();
  }

  // GLM.
  Calls as_keys_and_values() {
    if (!take("<tool_call>")) return {};
    WrittenCall call{name()};
    while (take("<arg_key>")) {
      if (!add_untyped("</arg_key>", "<arg_value>", "</arg_value>", call)) return {};
    }
    return take("</tool_call>") ? Calls{call} : Calls();
  }

  // The later Mistrals, DeepSeek, gpt-oss.
  Calls as_name_and_json() {
    const bool is_marked = take("[TOOL_CALLS]") || take("function<｜tool▁sep｜>") ||
                           take("to=functions.") ||
                           (take("<｜tool▁call▁begin｜>") && !rest().starts_with("function<"));
    std::string function = is_marked ? name() : "";
    const std::size_t brace = rest().substr(0, kMostBytesBeforeArguments).find('{');
    if (function.empty() || brace == std::string_view::npos) return {};
    until(rest().substr(0, brace));
    auto arguments = json();
    return arguments ? Calls{{std::move(function), std::move(*arguments)}} : Calls();
  }

  // So that a call which is broken does not pass for no call.
  Calls as_broken() { return take("<tool_call>") || take("<function=") ? Calls(1) : Calls(); }

 private:
  /// Such as "[ARGS]" or "<|channel|>commentary json<|message|>".
  static constexpr std::size_t kMostBytesBeforeArguments = 64;

  bool add_untyped(std::string_view after_key, std::string_view opening, std::string_view closing,
                   WrittenCall& call) {
    const auto key = until(after_key);
    const auto value = take(opening) ? until(closing) : std::nullopt;
    if (!key || !value) return false;
    call.arguments[std::string(trim(*key))] = trim(*value);
    call.is_untyped = true;
    return true;
  }
};

bool spells_value(const std::string& text, const json& value) {
  if (value.is_string()) return text == trim(value.get_ref<const std::string&>());
  LiteralReader reader(text);
  const std::optional<json> read = reader.literal();
  return read && *read == value && reader.rest().empty();
}

}  // namespace

bool WrittenCall::is_same_as(const WrittenCall& expected) const {
  if (name.empty() || name != expected.name) return false;
  if (is_untyped == expected.is_untyped) return arguments == expected.arguments;
  const json& texts = is_untyped ? arguments : expected.arguments;
  const json& values = is_untyped ? expected.arguments : arguments;
  for (const auto& [key, text] : texts.items()) {
    if (!values.contains(key)) return false;
    if (text.is_string() ? !spells_value(text.get<std::string>(), values[key])
                         : text != values[key]) {
      return false;
    }
  }
  return texts.size() == values.size();
}

std::vector<WrittenCall> tool_calls_in(std::string_view text) {
  Calls calls;
  while (!(text = trim(text)).empty()) {
    std::string_view rest = text.substr(1);
    for (const auto form :
         {&CallReader::as_json, &CallReader::as_python, &CallReader::as_xml,
          &CallReader::as_keys_and_values, &CallReader::as_name_and_json, &CallReader::as_broken}) {
      CallReader reader(text);
      Calls found = (reader.*form)();
      if (found.empty()) continue;
      std::ranges::move(found, std::back_inserter(calls));
      rest = reader.rest();
      break;
    }
    text = rest;
  }
  return calls;
}

}  // namespace tactus::detail
