#include "text/chats/preference_record.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_verdict.h"
#include "text/chats/preference_prompt.h"
#include "text/readers/chat_columns.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

ordered_json without_keys(ordered_json record, std::span<const char* const> keys) {
  for (const char* const key : keys) record.erase(key);
  return record;
}

bool is_plain_string(const ordered_json& value) {
  return value.is_string() && !spells_messages(value.get_ref<const std::string&>());
}

bool is_assistants(const ordered_json& message) {
  return chat_field(message, "role") == "assistant";
}

std::string_view words_of(const ordered_json& message) {
  const ordered_json& content = chat_field(message, "content");
  return content.is_string() ? trim(content.get_ref<const std::string&>()) : "";
}

ChatRecord plain_side(std::string_view prompt, std::string_view answer) {
  return {.messages = {{{"role", "user"}, {"content", prompt}},
                       {{"role", "assistant"}, {"content", answer}}},
          .is_learnt = {false, true},
          .prompt_size = 1,
          .is_plain = true};
}

// As TRL's extract_prompt() finds it: a space goes with the answers, and neither is left empty.
std::size_t implicit_prompt_bytes(std::string_view chosen, std::string_view rejected) {
  const auto [in_chosen, in_rejected] = std::ranges::mismatch(chosen, rejected);
  auto size = static_cast<std::size_t>(in_chosen - chosen.begin());
  const bool differ = in_chosen != chosen.end() && in_rejected != rejected.end();
  if (!differ && size > 0) --size;
  while (size > 0 && (static_cast<unsigned char>(chosen[size]) & 0xC0U) == 0x80) --size;
  return differ && size > 0 && chosen[size - 1] == ' ' ? size - 1 : size;
}

class PreferenceReader {
 public:
  explicit PreferenceReader(ordered_json record) : record_(std::move(record)) {}

  PreferenceRecord read(std::optional<PreferenceStrings> strings) && {
    if (!record_.is_object()) fail_lacking("chosen");
    lower_prompt_keys(record_);
    unwrap_input();
    refuse_prepared();
    const char* const chosen = chosen_key();
    const char* const rejected = key_among(record_, chat_keys::kRejected);
    take_sides(chosen, rejected);
    if (!is_good_example(without_keys(record_, std::array{chosen, rejected}))) {
      throw InputError(R"(its "label" or "weight" marks it as bad; remove the row or that field)");
    }

    if (!has_prompt() && !have_own_prompt(chosen, rejected)) adopt_prompt_column(record_);

    // With GCC 14, a margin() that throws within an initializer corrupts the other members.
    PreferenceRecord pair;
    pair.margin = margin();
    const bool are_strings = is_plain_string(record_[chosen]) && is_plain_string(record_[rejected]);
    if (are_strings && !has_prompt()) {
      split_texts(record_[chosen], record_[rejected], strings, pair);
      return pair;
    }
    pair.chosen = side(chosen);
    pair.rejected = side(rejected);
    if (pair.chosen.prompt_size == 0 || pair.rejected.prompt_size == 0) find_prompt(pair);
    check_messages_repeat_a_side(pair);
    mark_answer(pair.chosen, chosen);
    mark_answer(pair.rejected, rejected);
    pair.is_text = are_strings && pair.chosen.is_plain &&
                   (strings ? strings == PreferenceStrings::Text : !has_keys_of_chat());
    if (strings == PreferenceStrings::Text && are_strings && !pair.is_text) {
      throw InputError(
          R"(strings = "text" leaves no place for its system prompt, earlier turns or tools)");
    }
    return pair;
  }

 private:
  const ordered_json& field(std::string_view key) const { return chat_field(record_, key); }

  bool has_prompt() const {
    return has_any_of(record_, chat_keys::kMessages) || has_any_of(record_, chat_keys::kPrompt);
  }

  bool have_own_prompt(const char* chosen, const char* rejected) const {
    const ordered_json& good = field(chosen);
    if (!is_plain_string(good)) {
      return (good.is_string() || good.is_structured()) &&
             !is_assistants(ChatRecord::read_whole({{chosen, good}}, chosen).messages[0]);
    }
    if (!is_plain_string(field(rejected))) return false;
    const std::string_view text = good.get_ref<const std::string&>();
    return spells_dialogue(
        text.substr(0, implicit_prompt_bytes(text, field(rejected).get_ref<const std::string&>())));
  }

  // Also where they are empty, so that all rows of a file are treated alike.
  bool has_keys_of_chat() const {
    return !record_.contains("prompt") || record_.contains("system") ||
           record_.contains("system_prompt") || record_.contains("history") ||
           !field("instruction").is_null();
  }

  [[noreturn]] void fail_lacking(std::string_view side) const {
    std::vector<std::string> keys;
    for (const auto& [key, value] : record_.items()) {
      if (!value.is_null()) keys.push_back(excerpt(key));
    }
    throw InputError(std::format(
        R"(expected a record with a "{0}" answer; {1}. The data's key `{0}` names another field)",
        side,
        !record_.is_object() ? "it is " + kind_of(record_)
                             : "it has " + (keys.empty() ? "no fields" : brief_list(keys))));
  }

  // OpenAI has the messages and the tools within "input".
  void unwrap_input() {
    if (!field("input").contains("messages")) return;
    const ordered_json input = field("input");
    record_.erase("input");
    record_.update(input);
  }

  void refuse_prepared() const {
    for (const char* const key : chat_keys::kPrepared) {
      if (field(key).is_null()) continue;
      throw InputError(std::format(
          R"(TRL would take its "{}", which Tactus works out itself; remove that field)", key));
    }
    for (const char* const key : chat_keys::kMedia) {
      if (says_nothing(field(key))) continue;
      throw InputError(std::format("it has \"{}\", and a model here reads only text", key));
    }
  }

  // Beside a "rejected_response", the usual answer of a chat is the chosen one.
  const char* chosen_key() const {
    const bool has_rejected = has_any_of(record_, chat_keys::kRejected);
    if (has_any_of(record_, chat_keys::kPreferred) || !has_rejected || record_.contains("chosen")) {
      return key_among(record_, chat_keys::kPreferred);
    }
    if (has_any_of(record_, chat_keys::kCompletion)) {
      return key_among(record_, chat_keys::kCompletion);
    }
    return field("rejected").is_null() ? key_among(record_, chat_keys::kMessages) : "chosen";
  }

  // Leaves the record no other answers than these two.
  void take_sides(const char* chosen, const char* rejected) {
    const ordered_json good = field(chosen);
    const ordered_json bad = field(rejected);
    if (good.is_null()) fail_lacking("chosen");
    if (bad.is_null()) fail_lacking("rejected");
    for (const std::span<const char* const> keys :
         std::initializer_list<std::span<const char* const>>{
             chat_keys::kPreferred, chat_keys::kRejected, chat_keys::kCompletion}) {
      record_ = without_keys(std::move(record_), keys);
    }
    record_[chosen] = good;
    record_[rejected] = bad;
  }

  std::optional<double> margin() const {
    const ordered_json& given = field(chat_keys::kMargin);
    if (given.is_null()) return {};
    const std::optional<double> number =
        parse_real(given.is_string() ? given.get<std::string>() : given.dump());
    if (number && std::isfinite(static_cast<float>(*number))) return number;
    throw InputError(std::format("its \"margin\" is {:.40}; expected a number", given.dump()));
  }

  void split_texts(const ordered_json& good, const ordered_json& bad,
                   std::optional<PreferenceStrings> strings, PreferenceRecord& pair) const {
    if (strings == PreferenceStrings::Chat) {
      throw InputError(R"(it has no "prompt", which strings = "chat" needs for the user's turn)");
    }
    for (const char* const key : {"system", "system_prompt", "history", "tools"}) {
      if (says_nothing(field(key))) continue;
      throw InputError(std::format(
          R"(it has a "{}" and no "prompt"; the data's key `prompt` names the field of that)",
          key));
    }
    const std::string_view chosen = good.get_ref<const std::string&>();
    const std::string_view rejected = bad.get_ref<const std::string&>();
    const std::size_t size = implicit_prompt_bytes(chosen, rejected);
    pair.chosen = plain_side(chosen.substr(0, size), chosen.substr(size));
    pair.rejected = plain_side(chosen.substr(0, size), rejected.substr(size));
    pair.is_text = true;
  }

  // The chat up to the answers. Some sets repeat the chosen side under "messages".
  ordered_json record_up_to_answer() const {
    const char* const key = key_among(record_, chat_keys::kMessages);
    if (field(key).is_null()) return record_;
    const ChatRecord chat = ChatRecord::read_whole(record_, key);
    if (!is_assistants(chat.messages.back())) return record_;
    if (chat.messages.size() == 1) {
      throw InputError(std::format("\"{}\" has no message before its answer", key));
    }
    ordered_json record = record_;
    record[key] = chat.first(chat.messages.size() - 1).messages;
    return record;
  }

  // A side that begins with another turn than the assistant's has its prompt in it.
  std::optional<ChatRecord> whole_side(const char* key) const {
    if (is_plain_string(field(key))) return {};
    const ChatRecord alone = ChatRecord::read_whole({{key, field(key)}}, key);
    if (is_assistants(alone.messages[0]) && has_prompt()) return {};
    return ChatRecord::read_whole(record_, key);
  }

  ChatRecord side(const char* key) const {
    if (!field(key).is_string() && !field(key).is_structured()) {
      throw InputError(std::format("\"{}\" is {}; expected a string or a list of messages", key,
                                   kind_of(field(key))));
    }
    if (std::optional<ChatRecord> whole = whole_side(key)) {
      if (has_prompt()) check_has_prompt(*whole, key);
      return std::move(*whole);
    }
    ordered_json record = record_up_to_answer();
    // As a message, so that a blank answer is one too.
    if (is_plain_string(field(key)) && has_any_of(record, chat_keys::kMessages)) {
      record[key] = {{"role", "assistant"}, {"content", field(key)}};
    }
    return ChatRecord::read_answered(record, key);
  }

  // UltraFeedback has the question as a string, and again in each side.
  void check_has_prompt(const ChatRecord& whole, const char* key) const {
    const ChatRecord prompt = ChatRecord::read_answered(record_up_to_answer(), "");
    auto next = whole.messages.begin();
    for (const ordered_json& wanted : prompt.messages) {
      next = std::find_if(next, whole.messages.end(), [&](const ordered_json& message) {
        return message["role"] == wanted["role"] &&
               words_of(message).find(words_of(wanted)) != std::string_view::npos;
      });
      if (next == whole.messages.end()) {
        throw InputError(std::format(
            R"("{}" is a whole chat whose prompt differs from the record's: it lacks {})", key,
            excerpt(words_of(wanted))));
      }
      ++next;
    }
  }

  void check_messages_repeat_a_side(const PreferenceRecord& pair) const {
    const char* const key = key_among(record_, chat_keys::kMessages);
    if (field(key).is_null()) return;
    const ordered_json last = ChatRecord::read_whole(record_, key).messages.back();
    if (!is_assistants(last) || words_of(last) == words_of(pair.chosen.messages.back()) ||
        words_of(last) == words_of(pair.rejected.messages.back())) {
      return;
    }
    throw InputError(std::format(
        R"("{}" ends with an answer that is neither the chosen nor the rejected one)", key));
  }

  static void find_prompt(PreferenceRecord& pair) {
    const ordered_json& chosen = pair.chosen.messages;
    const ordered_json& rejected = pair.rejected.messages;
    // Each keeps at least its last message.
    const std::size_t most = std::min(chosen.size(), rejected.size()) - 1;
    std::size_t size = 0;
    while (size < most && nlohmann::json(chosen[size]) == nlohmann::json(rejected[size])) ++size;
    pair.chosen.prompt_size = pair.rejected.prompt_size = size;
  }

  static void mark_answer(ChatRecord& chat, const char* key) {
    std::fill_n(chat.is_learnt.begin(), chat.prompt_size, false);
    for (std::size_t i = chat.prompt_size; i < chat.messages.size(); ++i) {
      if (chat.is_learnt[i] || !is_assistants(chat.messages[i])) continue;
      throw InputError(std::format(
          R"(a turn of "{}" has a weight of 0, and a preference is about all of an answer)", key));
    }
    if (std::ranges::count(chat.is_learnt, true) > 0) return;
    throw InputError(
        std::format(R"("{}" has no answer: no "assistant" turn follows the prompt)", key));
  }

  ordered_json record_;
};

}  // namespace

PreferenceRecord PreferenceRecord::read(ordered_json record,
                                        std::optional<PreferenceStrings> strings) {
  return PreferenceReader(std::move(record)).read(strings);
}

bool PreferenceRecord::has_one_prompt() const {
  return chosen.prompt_size > 0 && is_assistants(chosen.messages[chosen.prompt_size]) &&
         is_assistants(rejected.messages[rejected.prompt_size]);
}

bool PreferenceRecord::has_blank_answer() const {
  const auto is_blank = [](const ChatRecord& chat) {
    const ordered_json& last = chat.messages.back();
    return chat.messages.size() == chat.prompt_size + 1 && last.size() == 2 &&
           chat_field(last, "content").is_string() && words_of(last).empty();
  };
  return is_blank(chosen) || is_blank(rejected);
}

std::vector<std::string> texts_of_preference(const Row& row) {
  std::vector<std::string> texts;
  try {
    const PreferenceRecord pair = PreferenceRecord::read(ChatRecord::json_of(row));
    for (const ChatRecord* const chat : {&pair.chosen, &pair.rejected}) {
      for (const ordered_json& message : chat->messages) texts.emplace_back(words_of(message));
    }
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  return texts;
}

}  // namespace tactus::detail
