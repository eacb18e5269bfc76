#include "text/chats/chat_record.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_turn.h"
#include "text/readers/chat_columns.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

[[noreturn]] void fail_shape(const ordered_json& record) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) {
    if (!value.is_null()) keys.push_back(excerpt(key));
  }
  std::string found = record.is_object() ? "it has no fields" : "it is " + kind_of(record);
  if (record.is_object() && !keys.empty()) {
    found =
        std::format("it has {}. The data's keys `messages`, `prompt` and `completion` name others",
                    brief_list(keys));
  }
  throw InputError(std::format(
      R"(expected a record with "messages" or "conversations", or with "prompt" and "completion" )"
      R"(or "instruction" and "output"; {})",
      found));
}

[[noreturn]] void fail_field(std::string_view key, const ordered_json& value,
                             std::string_view expected) {
  throw InputError(std::format("\"{}\" is {}; expected {}", key, kind_of(value), expected));
}

// `datasets` once stored a list of objects as an object of lists.
ordered_json as_list(const ordered_json& value) {
  const auto fits = [&](const ordered_json& column) {
    return column.is_array() && column.size() == value.front().size();
  };
  if (value.empty() || !std::ranges::all_of(value, fits)) return ordered_json::array({value});
  ordered_json list = ordered_json::array();
  for (const auto& [key, column] : value.items()) {
    for (std::size_t i = 0; i < column.size(); ++i) list[i][key] = column[i];
  }
  return list;
}

class RecordReader {
 public:
  struct Keys {
    std::span<const char* const> messages = chat_keys::kMessages;
    std::span<const char* const> completion = chat_keys::kCompletion;
  };

  RecordReader(const ordered_json& record, bool is_verbatim, Keys keys)
      : record_(record), is_verbatim_(is_verbatim), keys_(keys) {}

  ChatRecord read() && {
    if (is_verbatim_) {
      read_verbatim();
    } else {
      refuse_media();
      read_turns();
      read_system();
      read_arguments();
      read_tools();
    }
    chat_.is_plain = chat_.is_plain &&
                     (is_verbatim_ ||
                      (chat_.prompt_size == 1 && chat_.tools.empty() && chat_.arguments.empty()));
    return std::move(chat_);
  }

 private:
  const ordered_json& field(std::string_view key) const { return chat_field(record_, key); }

  ordered_json parsed(const char* key) {
    return unquoted(field(key), parser_, std::format("\"{}\"", key));
  }

  void add(ordered_json message, bool is_learnt) {
    if (chat_.messages.size() == kMostTurns) {
      throw InputError(std::format("the chat has more than {} messages", with_commas(kMostTurns)));
    }
    chat_.messages.push_back(std::move(message));
    chat_.is_learnt.push_back(is_learnt);
  }

  void add_text(std::string_view role, const ordered_json& text) {
    add({{"role", role}, {"content", text}}, role == "assistant");
  }

  // Calls that follow the assistant's words, or other calls, are part of that turn.
  void add_turn(ChatTurn turn) {
    if (!turn.is_only_call || chat_.messages.size() == chat_.prompt_size ||
        chat_.messages.back()["role"] != "assistant" || chat_.is_learnt.back() != turn.is_learnt ||
        turn.message.size() > 3 || !says_nothing(chat_field(turn.message, "content"))) {
      add(std::move(turn.message), turn.is_learnt);
      return;
    }
    for (const ordered_json& call : turn.message["tool_calls"]) {
      chat_.messages.back()["tool_calls"].push_back(call);
    }
  }

  void add_list(const ordered_json& given, const char* key) {
    if (given.empty()) throw InputError(std::format("\"{}\" has no messages", key));
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (is_verbatim_) {
        add(given[i], chat_field(given[i], "role") == "assistant");
      } else {
        add_turn(ChatTurn(given[i], parser_, std::format("message {} in \"{}\"", i + 1, key)));
      }
    }
  }

  // `role` is that of a string, where one may stand for the list. Returns whether one did.
  bool add_messages(const char* key, const char* role = nullptr) {
    if (role != nullptr && field(key).is_string() &&
        (is_verbatim_ || !spells_messages(field(key).get_ref<const std::string&>()))) {
      add_text(role, field(key));
      return true;
    }
    const ordered_json given = parsed(key);
    if (!given.is_structured()) {
      fail_field(key, field(key),
                 role != nullptr ? "a string or a list of messages" : "a list of messages");
    }
    add_list(given.is_object() ? as_list(given) : given, key);
    return false;
  }

  void add_prompt_and_completion(const char* prompt, const char* completion) {
    const auto earlier = std::ssize(chat_.is_learnt);
    chat_.is_plain = add_messages(prompt, "user");
    std::fill(chat_.is_learnt.begin() + earlier, chat_.is_learnt.end(), false);
    if (chat_.is_plain && !is_verbatim_) add_input(prompt);
    chat_.prompt_size = chat_.messages.size();
    if (!field(completion).is_null()) chat_.is_plain &= add_messages(completion, "assistant");
    if (!is_verbatim_) drop_repeated_prompt();
  }

  // Preferences often have the question as a prompt, and again at the start of each side.
  void drop_repeated_prompt() {
    const auto asks_again = [&](const ordered_json& message) {
      return chat_field(message, "role") == "user" &&
             chat_field(message, "content") == chat_field(chat_.messages[0], "content");
    };
    if (chat_.prompt_size != 1 ||
        std::none_of(chat_.messages.begin() + 1, chat_.messages.end(), asks_again)) {
      return;
    }
    chat_.messages.erase(chat_.messages.begin());
    chat_.is_learnt.erase(chat_.is_learnt.begin());
    chat_.prompt_size = 0;
  }

  // Beside a whole chat, a completion may only repeat its last answer.
  void check_completion_repeats() const {
    const ordered_json& given = field("completion");
    const ordered_json& said =
        given.is_array() && !given.empty() ? chat_field(given.back(), "content") : given;
    const ordered_json& last = chat_field(chat_.messages.back(), "content");
    if (!said.is_string() || says_nothing(said) || !last.is_string() ||
        trim(said.get_ref<const std::string&>()) == trim(last.get_ref<const std::string&>())) {
      return;
    }
    throw InputError("its completion is not the last answer of its messages; remove one of them");
  }

  // Beside Alpaca's fields, a `prompt` may only be some trainer's rendering of them.
  void check_prompt_renders_instruction() const {
    const ordered_json& prompt = field("prompt");
    const ordered_json& instruction = field("instruction");
    if (!prompt.is_string() || !instruction.is_string() || says_nothing(prompt) ||
        prompt.get_ref<const std::string&>().find(
            trim(instruction.get_ref<const std::string&>())) != std::string::npos) {
      return;
    }
    throw InputError(R"(it has an "instruction" and a different "prompt"; remove one of them)");
  }

  // Alpaca's `input` and Dolly's `context` follow the instruction, on a line of their own.
  void add_input(std::string_view prompt) {
    auto& text = chat_.messages.back()["content"].get_ref<std::string&>();
    for (const std::string_view key : {"input", "context"}) {
      const bool is_instruction = prompt == "instruction";
      const bool applies = key != prompt && (key == "input" || is_instruction);
      if (!applies || says_nothing(field(key))) continue;
      if (!field(key).is_string()) fail_field(key, field(key), "a string");
      const auto& input = field(key).get_ref<const std::string&>();
      // A `prompt` may have been made from the other fields.
      if (!is_instruction && text.find(input) != std::string::npos) continue;
      text += (text.empty() ? "" : "\n") + input;
    }
  }

  void add_history() {
    const ordered_json history = parsed("history");
    if (history.empty()) return;
    if (!history.is_array()) fail_field("history", history, "a list of questions with answers");
    if (history[0].is_object()) {
      add_list(history, "history");
      return;
    }
    for (const ordered_json& pair : history) {
      if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string() || !pair[1].is_string()) {
        throw InputError(
            R"(each entry of "history" must be two strings, a question and its answer)");
      }
      add_text("user", pair[0]);
      add_text("assistant", pair[1]);
    }
  }

  void read_verbatim() {
    chat_.tools = field("tools");
    if (!field("messages").is_null()) {
      add_messages("messages");
    } else {
      add_prompt_and_completion("prompt", "completion");
    }
  }

  void refuse_media() const {
    for (const char* const key : chat_keys::kMedia) {
      if (says_nothing(field(key))) continue;
      throw InputError(std::format("it has \"{}\", and a model here reads only text", key));
    }
  }

  void read_turns() {
    const char* const completion = key_among(record_, keys_.completion);
    if (const char* const key = key_among(record_, keys_.messages); !field(key).is_null()) {
      add_messages(key);
      const bool is_whole = chat_.messages.back()["role"] == "assistant";
      if (is_whole) check_completion_repeats();
      if (is_whole || says_nothing(field(completion))) return;
      chat_.is_learnt.assign(chat_.prompt_size = chat_.messages.size(), false);
      add_messages(completion, "assistant");
      return;
    }
    const bool is_alpaca = !field("instruction").is_null() && field("completion").is_null();
    if (is_alpaca) check_prompt_renders_instruction();
    const char* const prompt = is_alpaca ? "instruction" : key_among(record_, chat_keys::kPrompt);
    if (field(prompt).is_null()) fail_shape(record_);
    if (std::string_view(prompt) != "prompt" && says_nothing(field(prompt)) &&
        says_nothing(field("input"))) {
      throw InputError(R"(it has no question: its "instruction" and "input" are missing or empty)");
    }
    add_history();
    add_prompt_and_completion(prompt, completion);
  }

  void read_system() {
    const char* const key = says_nothing(field("system")) ? "system_prompt" : "system";
    if (says_nothing(field(key))) return;
    const ChatTurn system({{"role", "system"}, {"content", field(key)}}, parser_,
                          std::format("\"{}\"", key));
    if (const ordered_json& own = chat_.messages[0]; own["role"] == "system") {
      const auto said = [](const ordered_json& message) {
        const ordered_json& content = chat_field(message, "content");
        return content.is_string() ? trim(content.get_ref<const std::string&>()) : "";
      };
      if (said(own).find(said(system.message)) != std::string_view::npos) return;
      if (!said(own).empty()) {
        throw InputError(
            std::format("it has a system message, and a different \"{}\"; keep one of them", key));
      }
      chat_.messages[0] = system.message;
      return;
    }
    chat_.messages.insert(chat_.messages.begin(), system.message);
    chat_.is_learnt.insert(chat_.is_learnt.begin(), false);
    if (chat_.prompt_size > 0) ++chat_.prompt_size;
  }

  void read_arguments() {
    constexpr const char* kKey = "chat_template_kwargs";
    ordered_json& arguments = chat_.arguments = parsed(kKey);
    if (arguments.empty()) arguments = nullptr;
    if (!arguments.is_null() && !arguments.is_object()) fail_field(kKey, arguments, "an object");
    for (const auto& [name, value] : arguments.items()) {
      // apply_chat_template() takes these for itself.
      if (!matches_any(
              {"messages", "conversation", "chat_template", "add_generation_prompt",
               "continue_final_message", "tokenize", "tokenizer_kwargs", "padding", "truncation",
               "max_length", "return_tensors", "return_dict", "return_assistant_tokens_mask"},
              name)) {
        continue;
      }
      throw InputError(
          std::format(R"("{}" has "{}", which is no variable of a template)", kKey, name));
    }
    for (const char* const key : {"enable_thinking", "documents"}) {
      ordered_json value = parsed(key);
      if (!value.empty() && !arguments.contains(key)) arguments[key] = std::move(value);
    }
    if (const ordered_json& thinks = chat_field(arguments, "enable_thinking"); thinks.is_string()) {
      // To a template, the text "false" is true.
      const std::string word = to_lower(thinks.get<std::string>());
      if (word == "true" || word == "false") arguments["enable_thinking"] = word == "true";
    }
    const ordered_json& documents = chat_field(arguments, "documents");
    if (documents.is_null()) return;
    if (!documents.is_array()) fail_field("documents", documents, "a list");
    for (ordered_json& document : arguments["documents"]) {
      if (document.is_string()) document = {{"text", document}};
    }
  }

  void read_tools() {
    const char* const key = key_among(record_, chat_keys::kTools);
    ordered_json& tools = chat_.tools = parsed(key);
    if (chat_.arguments.contains("tools")) {
      if (tools.is_null()) tools = chat_.arguments["tools"];
      chat_.arguments.erase("tools");
    }
    if (tools.is_null()) return;
    if (!tools.is_structured()) fail_field(key, tools, "a list");
    if (tools.is_object()) tools = ordered_json::array({tools});
    const std::string name = std::format("a tool in \"{}\"", key);
    for (ordered_json& tool : tools) {
      tool = unquoted(tool, parser_, name);
      if (!tool.is_object()) {
        throw InputError(std::format("{} is {}; expected an object", name, kind_of(tool)));
      }
      ordered_json& function = function_in(tool);
      if (function.contains("parameters")) {
        function["parameters"] = unquoted(function["parameters"], parser_, name);
      }
    }
  }

  const ordered_json& record_;
  bool is_verbatim_;
  Keys keys_;
  OrderedParser parser_;
  ChatRecord chat_;
};

}  // namespace

// A prompt that merely begins with a bracket is text.
bool spells_messages(const std::string& text) {
  std::string start = text.substr(0, 200);
  std::erase_if(start, [](char c) { return trim({&c, 1}).empty(); });
  const auto has = [&](const char* key) { return text.find(key) != std::string::npos; };
  return start.starts_with("[{\"") &&
         ((has("\"role\":") && has("\"content\":")) || (has("\"from\":") && has("\"value\":"))) &&
         ordered_json::accept(text);
}

ordered_json ChatRecord::json_of(const Row& row) {
  if (row.texts.size() != 1 || !row.texts[0].is_string()) {
    throw InputError("a user's turn must be one text, not a pair or a list");
  }
  const auto& text = row.texts[0].get_ref<const std::string&>();
  if (row.is_chat) return OrderedParser().parse(text, "the chat");
  return {{"messages", ordered_json::array({{{"role", "user"}, {"content", text}}})}};
}

ChatRecord ChatRecord::read(const ordered_json& record, bool is_verbatim) {
  return RecordReader(record, is_verbatim, {}).read();
}

ChatRecord ChatRecord::read_whole(const ordered_json& record, const char* key) {
  return RecordReader(record, /*is_verbatim=*/false, {.messages = {&key, 1}}).read();
}

ChatRecord ChatRecord::read_answered(const ordered_json& record, const char* key) {
  return RecordReader(record, /*is_verbatim=*/false, {.completion = {&key, 1}}).read();
}

ChatRecord ChatRecord::first(std::size_t count) const {
  ChatRecord start = *this;
  start.messages.get_ref<ordered_json::array_t&>().resize(count);
  start.is_learnt.resize(count);
  return start;
}

std::vector<std::string> texts_of_chat(const Row& row, bool is_verbatim) {
  std::vector<std::string> texts;
  try {
    const ChatRecord chat = ChatRecord::read(ChatRecord::json_of(row), is_verbatim);
    for (const ordered_json& message : chat.messages) {
      if (chat_field(message, "content").is_string()) texts.push_back(message["content"]);
    }
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  return texts;
}

}  // namespace tactus::detail
