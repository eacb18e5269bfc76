#include "text/chats/template_dialect.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_turn.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

ordered_json as_parts(const ordered_json& text) {
  return ordered_json::array({{{"type", "text"}, {"text", text}}});
}

/// A question, and an answer that calls a tool.
struct TrialChat {
  static constexpr const char* kValue = "TrialValue";
  static constexpr const char* kPurpose = "TrialPurpose";

  ordered_json arguments = {{"key", kValue}};
  ordered_json content = "";
  bool has_bare_tool = false;
  bool has_bare_call = false;

  std::string text_by(const ChatTemplate& chat_template) const {
    const ordered_json property = {{"type", "string"}, {"description", "Key"}};
    const ordered_json tool = {{"name", "trial"},
                               {"description", kPurpose},
                               {"parameters",
                                {{"type", "object"},
                                 {"properties", {{"key", property}}},
                                 {"required", ordered_json::array({"key"})}}}};
    const ordered_json call = {{"id", "abcdefghi"}, {"name", "trial"}, {"arguments", arguments}};
    return text_of(
        chat_template,
        {{"role", "assistant"},
         {"content", content},
         {"tool_calls", ordered_json::array({has_bare_call ? call : as_function(call)})}},
        ordered_json::array({has_bare_tool ? tool : as_function(tool)}));
  }

  /// Empty if the template refuses.
  static std::string text_of(const ChatTemplate& chat_template, const ordered_json& answer,
                             const ordered_json& tools = {}) {
    ordered_json question = {{"role", "user"}, {"content", "Question"}};
    if (answer["content"].is_array()) question["content"] = as_parts("Question");
    try {
      return chat_template.text(ordered_json::array({question, answer}), tools);
    } catch (const InputError&) {
      return "";
    }
  }
};

}  // namespace

TemplateDialect::TemplateDialect(const ChatTemplate& chat_template) {
  const auto has = [](const std::string& text, std::string_view part) {
    return text.find(part) != std::string::npos;
  };
  const auto writes_content = [&](const ordered_json& content) {
    return has(TrialChat::text_of(chat_template, {{"role", "assistant"}, {"content", content}}),
               TrialChat::kValue);
  };
  needs_parts_ = !writes_content(TrialChat::kValue) && writes_content(as_parts(TrialChat::kValue));
  for (const char* const key : kReasoningKeys) {
    const ordered_json answer = {
        {"role", "assistant"}, {"content", "Answer"}, {key, TrialChat::kValue}};
    if (has(TrialChat::text_of(chat_template, answer), TrialChat::kValue)) {
      reasoning_keys_.emplace_back(key);
    }
  }
  // Some write a call only beside null, and others fail on that.
  const auto writes = [&](TrialChat trial, std::string_view part) {
    if (has(trial.text_by(chat_template), part)) return true;
    trial.content = nullptr;
    return has(trial.text_by(chat_template), part);
  };
  TrialChat usual;
  const std::string json = usual.arguments.dump();
  takes_text_ = writes({.arguments = json}, json);
  // Printing a dict gives Python's quotes, which are no JSON.
  takes_object_ =
      writes(usual, TrialChat::kValue) && !writes(usual, std::format("'{}'", TrialChat::kValue));
  if (takes_text_ && !takes_object_) usual.arguments = json;
  const auto writes_as_well = [&](const TrialChat& trial, std::string_view part) {
    return writes(trial, part) || (!writes(usual, part) && !trial.text_by(chat_template).empty());
  };
  takes_bare_tools_ =
      writes_as_well({.arguments = usual.arguments, .has_bare_tool = true}, TrialChat::kPurpose);
  takes_bare_calls_ =
      writes_as_well({.arguments = usual.arguments, .has_bare_call = true}, TrialChat::kValue);
  const std::string with_null = TrialChat{usual.arguments, nullptr}.text_by(chat_template);
  takes_null_ =
      !with_null.empty() && (!has(with_null, "None") || with_null == usual.text_by(chat_template));
}

void TemplateDialect::translate_reasoning(ordered_json& message) const {
  const auto is_given = [&](std::string_view key) {
    return !says_nothing(chat_field(message, key));
  };
  if (reasoning_keys_.empty() || std::ranges::any_of(reasoning_keys_, is_given)) return;
  if (const auto* const key = std::ranges::find_if(kReasoningKeys, is_given);
      key != kReasoningKeys.end()) {
    message[reasoning_keys_.front()] = ordered_json(message[*key]);
  }
}

void TemplateDialect::translate(ChatRecord& chat) const {
  for (ordered_json& tool : chat.tools) {
    if (!takes_bare_tools_ && !tool.contains("function")) tool = as_function(tool);
  }
  OrderedParser parser;
  for (ordered_json& message : chat.messages) {
    translate_reasoning(message);
    if (needs_parts_ && chat_field(message, "content").is_string()) {
      message["content"] = as_parts(message["content"]);
    }
    if (message.contains("tool_calls")) translate_calls(message, parser);
  }
}

void TemplateDialect::translate_calls(ordered_json& message, OrderedParser& parser) const {
  if (chat_field(message, "content").is_null() && !takes_null_) message["content"] = "";
  for (ordered_json& call : message["tool_calls"]) {
    if (!takes_bare_calls_ && !call.contains("function")) call = as_function(call);
    ordered_json& function = function_in(call);
    if (says_nothing(chat_field(function, "arguments"))) {
      function["arguments"] = ordered_json(function.value("parameters", ordered_json::object()));
    }
    const std::string name =
        std::format("the arguments of the call of {:.60}", function["name"].dump());
    ordered_json& arguments = function["arguments"];
    if (arguments.is_string() && !takes_text_) {
      arguments = parser.parse(arguments.get<std::string>(), name);
    } else if (!arguments.is_string() && takes_text_ && !takes_object_) {
      arguments = arguments.dump();
    }
  }
}

}  // namespace tactus::detail
