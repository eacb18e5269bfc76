#include "tactus/data/chat_record.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/strings.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

// Tables that were saved as JSON have null for what a row lacks.
const ordered_json& field(const ordered_json& object, std::string_view key) {
  static const ordered_json absent;
  return object.contains(key) ? object.at(key) : absent;
}

std::string kind_of(const ordered_json& value) {
  if (value.is_null()) return "missing or null";
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return std::format("a {}", value.type_name());
}

[[noreturn]] void fail_shape(const ordered_json& record) {
  if (record.contains("conversations")) {
    throw InputError(
        R"(this is ShareGPT's layout; rename "conversations" to "messages", "from" to "role" )"
        R"(and "value" to "content", and the roles "human" and "gpt" to "user" and "assistant")");
  }
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) {
    if (!value.is_null()) keys.push_back(excerpt(key));
  }
  throw InputError(std::format(
      R"(expected a record with "messages", or with "prompt" and "completion"; {})",
      !record.is_object() ? "it is " + kind_of(record)
                          : "it has " + (keys.empty() ? "no fields" : brief_list(keys))));
}

void check_message(const ordered_json& message, const std::string& name) {
  if (!message.is_object()) {
    throw InputError(std::format(R"({} is {}, not an object with "role" and "content")", name,
                                 kind_of(message)));
  }
  const bool calls_tools = field(message, "tool_calls").is_array();
  for (const std::string_view key : {"role", "content"}) {
    const ordered_json& value = field(message, key);
    if (value.is_string() || (key == "content" && value.is_null() && calls_tools)) continue;
    throw InputError(std::format(
        "the \"{}\" of {} is {}; expected a string{}", key, name, kind_of(value),
        message.contains("from") ? R"(; rename "from" to "role" and "value" to "content")" : ""));
  }
}

// `role` is that of a string, where one may stand for the list.
void append_messages(const ordered_json& record, const char* key, const char* role,
                     ordered_json& messages) {
  const ordered_json& given = record[key];
  if (role != nullptr && given.is_string()) {
    messages.push_back({{"role", role}, {"content", given}});
    return;
  }
  if (!given.is_array()) {
    throw InputError(std::format("\"{}\" is {}; expected {}a list of messages", key, kind_of(given),
                                 role != nullptr ? "a string or " : ""));
  }
  if (given.empty()) throw InputError(std::format("\"{}\" has no messages", key));
  for (std::size_t i = 0; i < given.size(); ++i) {
    check_message(given[i], std::format("message {} in \"{}\"", i + 1, key));
    messages.push_back(given[i]);
  }
}

ordered_json record_of(const Row& row) {
  if (row.texts.size() != 1 || !row.texts[0].is_string()) {
    throw InputError("a user's turn must be one text, not a pair or a list");
  }
  const auto& text = row.texts[0].get_ref<const std::string&>();
  return row.is_chat ? ordered_json::parse(text) : ordered_json{{"prompt", text}};
}

}  // namespace

ChatRecord::ChatRecord(const Row& row) {
  const ordered_json record = record_of(row);
  tools = field(record, "tools");
  if (!tools.is_null() && !tools.is_array()) {
    throw InputError(std::format("\"tools\" is {}; expected a list", kind_of(tools)));
  }
  if (!field(record, "messages").is_null()) {
    append_messages(record, "messages", nullptr, messages);
    return;
  }
  if (field(record, "prompt").is_null()) fail_shape(record);
  append_messages(record, "prompt", "user", messages);
  prompt_size = messages.size();
  const ordered_json& completion = field(record, "completion");
  if (!completion.is_null()) append_messages(record, "completion", "assistant", messages);
  is_plain = record["prompt"].is_string() && !completion.is_array();
}

std::vector<std::string> texts_of_chat(const Row& row) {
  std::vector<std::string> texts;
  try {
    const ChatRecord chat(row);
    for (const ordered_json& message : chat.messages) {
      if (field(message, "content").is_string()) texts.push_back(message["content"]);
    }
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  return texts;
}

}  // namespace tactus::detail
