#include "scoring/answers/prompt_rows.h"

#include <format>

#include "core/strings.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_verdict.h"
#include "text/readers/chat_columns.h"
#include "text/readers/record_fields.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

constexpr std::array kQuestionKeys = {"question", "problem"};
constexpr std::array kAnswerKeys = {"answer",   "completion",   "output", "response",
                                    "solution", "ground_truth", "target"};

bool is_message(const ordered_json& value) {
  return (value.contains("role") && (value.contains("content") || value.contains("tool_calls"))) ||
         (value.contains("from") && value.contains("value"));
}

[[noreturn]] void fail_lacking_field(const ordered_json& record, std::string_view cause) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : record.items()) {
    if (!value.is_null()) keys.push_back(excerpt(key));
  }
  throw InputError(std::format("{}; it has {}", cause, keys.empty() ? "none" : brief_list(keys)));
}

class PromptRowReader {
 public:
  explicit PromptRowReader(const PromptOptions& options)
      : options_(options), renaming_{.format = FileFormat::Chat, .chat = options.columns} {}

  PromptRow read(const Row& row, std::int64_t number) {
    PromptRow read{.origin = {row.file, row.line, number}, .place = row.place()};
    Row renamed{.file = row.file, .line = row.line, .is_chat = true};
    read.record = ChatRecord::json_of(row);
    renamer_.fill(renamed, read.record);
    try {
      read_chat(ChatRecord::json_of(renamed), read);
    } catch (const InputError& error) {
      row.fail(error.what());
    }
    return read;
  }

  void finish(const std::string& file) const { renamer_.finish(file); }

 private:
  ordered_json answer_in(const ordered_json& record) const {
    if (options_.answer) {
      if (const ordered_json* const named = find_field(record, *options_.answer)) return *named;
      if (options_.columns.are_required) {
        fail_lacking_field(record, std::format("the record has no field \"{}\"", *options_.answer));
      }
    }
    return chat_field(record, key_among(record, kAnswerKeys));
  }

  // Where its column holds messages, they are read with the rest of the chat.
  void take_answer(ordered_json& fields, PromptRow& row) const {
    row.answer = answer_in(row.record);
    for (const char* const key : chat_keys::kCompletion) fields.erase(key);
    const ordered_json& first =
        row.answer.is_array() && !row.answer.empty() ? row.answer[0] : row.answer;
    if (is_message(first)) fields["completion"] = std::exchange(row.answer, nullptr);
  }

  void read_chat(ordered_json fields, PromptRow& row) const {
    if (!fields.is_object()) throw InputError("expected a record, and it is " + kind_of(fields));
    // Only the prompt of a preference counts here, and a `label` may be the expected answer.
    for (const char* const key : chat_keys::kRejected) fields.erase(key);
    if (options_.answer && options_.answer != "prompt") fields.erase(*options_.answer);
    take_answer(fields, row);
    const bool has_messages = has_any_of(fields, chat_keys::kMessages);
    // Only beside a reply is a `label` a verdict on it.
    if (!has_messages && !has_any_of(row.record, chat_keys::kCompletion)) {
      for (const char* const key : chat_keys::kVerdicts) fields.erase(key);
    }
    const bool is_good = is_good_example(fields);

    if (!has_messages && !has_any_of(fields, chat_keys::kPrompt)) {
      if (!has_any_of(fields, kQuestionKeys)) {
        fail_lacking_field(
            row.record, R"(expected a field "prompt", "question" or "messages", or the one that )"
                        "the data's key `prompt` names");
      }
      fields["prompt"] = ordered_json(fields[key_among(fields, kQuestionKeys)]);
      row.is_question = true;
    }
    row.chat = ChatRecord::read(fields);
    row.is_text = row.chat.is_plain;
    if (!is_good && (!row.answer.is_null() || row.chat.messages.back()["role"] == "assistant")) {
      throw InputError("it is marked as a bad example, so its answer is not one to expect");
    }
    if (row.is_text && trim(row.chat.messages[0]["content"].get<std::string>()).empty()) {
      throw InputError("its prompt is empty");
    }
  }

  const PromptOptions& options_;
  RowSpec renaming_;
  ChatRenamer renamer_{renaming_};
};

RowSpec spec_for_prompts(const PromptOptions& options) {
  RowSpec spec{.format = FileFormat::Chat, .keeps_every_column = true};
  spec.kept.assign(kQuestionKeys.begin(), kQuestionKeys.end());
  spec.kept.insert(spec.kept.end(), kAnswerKeys.begin(), kAnswerKeys.end());
  if (options.answer) spec.kept.emplace_back(*options.answer);
  for (const auto& [key, column] : options.columns.by_key()) spec.kept.emplace_back(column);
  return spec;
}

AskedTurn turn_at(const PromptRow& row, std::size_t index) {
  if (index == 0) throw InputError("the chat has no message before its answer");
  const ordered_json& reply = row.chat.messages[index];
  return {row.chat.first(index), reply,
          reply.contains("tool_calls") ? ordered_json{{"tool_calls", reply["tool_calls"]}}
                                       : chat_field(reply, "content")};
}

// The place of the answer to the last question, which is after the messages if they lack it.
std::size_t last_answer_in(const ChatRecord& chat) {
  if (chat.prompt_size > 0) return chat.prompt_size;
  return chat.messages.size() - (chat.messages.back()["role"] == "assistant" ? 1 : 0);
}

AskedTurn last_turn_of(const PromptRow& row) {
  const std::size_t index = last_answer_in(row.chat);
  AskedTurn turn{row.chat};
  if (index < row.chat.messages.size()) {
    if (row.chat.messages[index]["role"] != "assistant") {
      throw InputError("its answer does not begin with a turn of the assistant");
    }
    turn = turn_at(row, index);
  } else if (row.chat.messages.back()["role"] == "assistant") {
    throw InputError("its prompt ends with a turn of the assistant, which cannot be continued");
  } else if (!row.answer.empty()) {
    const ordered_json& said = row.answer.is_array() ? row.answer[0] : row.answer;
    turn.reply = {{"role", "assistant"},
                  {"content", said.is_string() ? said.get<std::string>() : said.dump()}};
  }
  if (!row.answer.is_null()) turn.expected = row.answer;
  return turn;
}

}  // namespace

std::vector<PromptRow> read_prompt_rows(const std::vector<std::filesystem::path>& files,
                                        const PromptOptions& options) {
  std::vector<PromptRow> rows;
  for (const std::filesystem::path& file : fetch_files(files)) {
    PromptRowReader reader(options);
    read_rows({file}, spec_for_prompts(options),
              [&](const Row& row) { rows.push_back(reader.read(row, std::ssize(rows))); });
    reader.finish(file);
  }
  if (rows.empty()) throw InputError(files.at(0).string() + ": there is no row");
  return rows;
}

std::vector<AskedTurn> turns_of(const PromptRow& row, PromptOptions::Turns turns) {
  using enum PromptOptions::Turns;
  const ChatRecord& chat = row.chat;
  std::vector<AskedTurn> asked;
  for (std::size_t i = 1; turns != Last && i < chat.messages.size(); ++i) {
    if (!chat.is_learnt[i] || (turns == Calls && !chat.messages[i].contains("tool_calls"))) {
      continue;
    }
    asked.push_back(i == last_answer_in(chat) ? last_turn_of(row) : turn_at(row, i));
  }
  const bool is_open = last_answer_in(chat) == chat.messages.size();
  if (asked.empty() || (is_open && (turns == All || !row.answer.is_null()))) {
    asked.push_back(last_turn_of(row));
  }
  return asked;
}

}  // namespace tactus::detail
