#include "scoring/answers/prompt_writer.h"

#include <cctype>
#include <format>

#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/chats/dropped_parts.h"
#include "text/tokenizers/spelt_frame.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

// The wording and the separators of plain prompts are lm-eval's.
constexpr std::string_view kBeforeQuestion = "Question:";
constexpr std::string_view kBetweenExamples = "\n\n";

constexpr std::string_view kNoTemplate =
    R"(the tokenizer has no chat template; set tokenizer.template = "chatml", or name a Jinja file )"
    "there";

std::string plain_prompt_of(const PromptRow& row) {
  const auto text = row.chat.messages[0]["content"].get<std::string>();
  return row.is_question ? std::format("{} {}\nAnswer:", kBeforeQuestion, text) : text;
}

AskedTurn answered_turn_of(const PromptRow& example) {
  AskedTurn turn = turns_of(example, PromptOptions::Turns::Last).front();
  if (turn.reply.is_null()) {
    throw InputError(std::format("its example at {} has no answer", example.place));
  }
  return turn;
}

std::string plain_example_of(const PromptRow& example) {
  if (!example.is_text) {
    throw InputError(std::format("it is plain text, and its example at {} a chat", example.place));
  }
  const std::string prompt = plain_prompt_of(example);
  const std::string answer = answered_turn_of(example).reply.value("content", "");
  const bool is_spaced = std::isspace(static_cast<unsigned char>(prompt.back())) != 0 ||
                         answer.starts_with(' ') || answer.starts_with('\n');
  return std::format("{}{}{}{}", prompt, is_spaced ? "" : " ", answer, kBetweenExamples);
}

// What is looked for is all that leads up to an answer.
void refuse_dropped_parts(ChatRecord chat, const ChatTemplate& chat_template,
                          const TemplateDialect& dialect) {
  chat.is_learnt.assign(chat.messages.size(), false);
  chat.is_learnt.push_back(true);
  chat.messages.push_back({{"role", "assistant"}, {"content", "Yes."}});
  dialect.translate(chat);
  const std::vector<DroppedPart> dropped = dropped_parts(chat, chat_template);
  if (dropped.empty()) return;
  throw InputError(std::format(
      R"(the chat template drops {}; set tokenizer.template = "chatml", which can write it)",
      dropped.front().name));
}

}  // namespace

PromptWriter::PromptWriter(const PromptOptions& options, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      system_prompt_(options.system_prompt),
      template_(ChatTemplate::of(tokenizer.files())),
      templates_texts_(options.chat.value_or(template_.has_value())) {
  if (templates_texts_ && !template_) throw InputError(std::format("chat: {}", kNoTemplate));
  if (template_) dialect_.emplace(*template_);
}

PromptWriter::Written PromptWriter::write_plain(const PromptRow& row,
                                                std::span<const PromptRow* const> examples) const {
  std::string text = system_prompt_ ? *system_prompt_ + std::string(kBetweenExamples) : "";
  for (const PromptRow* const example : examples) text += plain_example_of(*example);
  text += plain_prompt_of(row);
  // As the start of a document.
  std::vector<TokenId> ids = tokenizer_.frame().single.before;
  std::ranges::copy(without_ends(tokenizer_.encode(text), {.before = ids}),
                    std::back_inserter(ids));
  return {text, ids};
}

// The examples are earlier turns, after the system prompt.
ChatRecord PromptWriter::chat_for(const AskedTurn& turn,
                                  std::span<const PromptRow* const> examples) const {
  ChatRecord chat = turn.prompt;
  auto& messages = chat.messages.get_ref<ordered_json::array_t&>();
  const auto is_system = [](const ordered_json& message) { return message["role"] == "system"; };
  if (system_prompt_ && !is_system(messages.front())) {
    messages.insert(messages.begin(),
                    ordered_json{{"role", "system"}, {"content", *system_prompt_}});
  }
  ordered_json::array_t shown;
  for (const PromptRow* const example : examples) {
    const AskedTurn answered = answered_turn_of(*example);
    std::ranges::remove_copy_if(answered.prompt.messages, std::back_inserter(shown), is_system);
    shown.push_back(answered.reply);
  }
  messages.insert(std::ranges::find_if_not(messages, is_system), shown.begin(), shown.end());
  chat.is_learnt.assign(messages.size(), false);
  return chat;
}

PromptWriter::Written PromptWriter::write(const PromptRow& row, const AskedTurn& turn,
                                          std::span<const PromptRow* const> examples) const {
  if (is_plain(row)) return write_plain(row, examples);
  if (!template_ || !dialect_) throw InputError(std::format("it is a chat, and {}", kNoTemplate));
  ChatRecord chat = chat_for(turn, examples);
  refuse_dropped_parts(chat, *template_, *dialect_);
  ordered_json messages = chat.messages;
  dialect_->translate(chat);
  return {std::move(messages),
          tokenizer_.encode(template_->prompt(chat.messages, chat.tools, chat.arguments))};
}

std::optional<std::string> PromptWriter::stop_for(
    const PromptRow& row, std::span<const PromptRow* const> examples) const {
  if (!is_plain(row)) return {};
  if (row.is_question) return std::string(kBeforeQuestion);
  const auto has_paragraphs = [](const PromptRow* example) {
    return answered_turn_of(*example).reply.value("content", "").find(kBetweenExamples) !=
           std::string::npos;
  };
  if (examples.empty() || std::ranges::any_of(examples, has_paragraphs)) return {};
  return std::string(kBetweenExamples);
}

}  // namespace tactus::detail
