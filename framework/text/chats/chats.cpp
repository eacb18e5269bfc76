#include "text/chats/chats.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/answer_tags.h"
#include "text/chats/chat_fields.h"
#include "text/chats/chat_verdict.h"
#include "text/chats/dropped_parts.h"
#include "text/samples/row_tokens.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

constexpr std::string_view kUseChatMl = R"(set tokenizer.template = "chatml")";

bool is_answer(const ordered_json& message) { return chat_field(message, "role") == "assistant"; }

bool learns_anything(const ChatRecord& chat) {
  return std::ranges::count(chat.is_learnt, true) > 0;
}

void check_has_answer(const ChatRecord& chat) {
  if (chat.prompt_size == chat.messages.size()) {
    throw InputError(R"(it has a prompt and no "completion", "output" or "response")");
  }
  std::set<std::string> roles;
  for (std::size_t i = chat.prompt_size; i < chat.messages.size(); ++i) {
    if (is_answer(chat.messages[i])) return;
    roles.insert(std::format("{:.40}", chat_field(chat.messages[i], "role").dump()));
  }
  throw InputError(std::format(R"({} has no "assistant" turn to learn from; its roles are {})",
                               chat.prompt_size > 0 ? "the completion" : "the chat",
                               brief_list({roles.begin(), roles.end()})));
}

// As a document of pretraining.
Sample plainly_joined(const ChatRecord& chat, const Tokenizer& tokenizer, bool is_verbatim) {
  const auto prompt = chat.messages[0]["content"].get<std::string>();
  const std::string text = prompt + chat.messages[1]["content"].get<std::string>();
  const Sample inner = tag_answers({text, {{prompt.size(), text.size()}}}, tokenizer);
  Frame frame{.single = document_ends(tokenizer)};
  auto& [before, after] = frame.single;
  if (!is_verbatim && !inner.ids.empty()) {
    if (!before.empty() && inner.ids.front() == before.front()) before.clear();
    if (inner.tags.back() == after.back()) after.clear();
  }
  Sample sample = Sample::framed(frame, inner.ids);
  std::ranges::fill(before, kNoLabel);
  sample.tags = Sample::framed(frame, inner.tags).ids;
  return sample;
}

std::vector<TokenId> prompt_ids(const ChatRecord& whole, const ChatTemplate& chat_template,
                                const Tokenizer& tokenizer) {
  std::size_t count = whole.prompt_size;
  if (count == 0) count = whole.messages.size() - (is_answer(whole.messages.back()) ? 1 : 0);
  if (count == 0) throw InputError("the chat has no message before its answer");
  const ChatRecord chat = whole.first(count);
  return tokenizer.encode(chat_template.prompt(chat.messages, chat.tools, chat.arguments));
}

// A template may also refuse a chat by itself, as Gemma's does a system prompt.
template <class Render>
auto naming_chatml_on_failure(const Render& render) {
  try {
    return render();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).find("\"chatml\"") != std::string_view::npos) throw;
    throw InputError(
        std::format("{}; for a template that writes any chat, {}", error.what(), kUseChatMl));
  }
}

[[noreturn]] void fail_dropped(const DroppedPart& part) {
  throw InputError(
      std::format("the chat template drops {}; {}, which can write it", part.name, kUseChatMl));
}

Sample without_answers(Sample sample) {
  sample.tags.assign(sample.ids.size(), kNoLabel);
  return sample;
}

}  // namespace

ChatEncoder::ChatEncoder(const Tokenizer& tokenizer, bool is_verbatim)
    : tokenizer_(tokenizer),
      is_verbatim_(is_verbatim),
      template_(ChatTemplate::of(tokenizer.files())) {
  if (!template_) return;
  if (is_verbatim) {
    template_ = template_->without_tool_use();
  } else {
    dialect_.emplace(*template_);
  }
}

const ChatTemplate& ChatEncoder::chat_template() const {
  if (template_) return *template_;
  throw InputError(std::format("the tokenizer has no chat template; {}, or name a Jinja file there",
                               kUseChatMl));
}

RenderedChat ChatEncoder::render(const ChatRecord& chat) const {
  return chat_template().render(chat.messages, chat.tools, chat.arguments, chat.is_learnt);
}

// Qwen3's template, for one, drops the reasoning of the answers before the last question.
std::vector<Sample> ChatEncoder::samples_with_every_part(ChatRecord chat) const {
  constexpr std::size_t kMostBytes = 64 << 20;
  std::vector<Sample> samples;
  for (std::size_t bytes = 0;;) {
    std::vector<bool> is_put_off(chat.is_learnt.size());
    std::size_t end = 0;
    for (const DroppedPart& part : dropped_parts(chat, chat_template())) {
      if (!part.answer || *part.answer + 1 == chat.messages.size()) fail_dropped(part);
      is_put_off[*part.answer] = true;
      chat.is_learnt[*part.answer] = false;
      end = std::max(end, *part.answer + 1);
    }
    if (learns_anything(chat)) {
      const RenderedChat rendered = render(chat);
      if (rendered.answers.empty()) throw InputError("its answers make no tokens");
      samples.push_back(tag_answers(rendered, tokenizer_));
      bytes += rendered.text.size();
    }
    if (end == 0) return samples;
    if (bytes > kMostBytes) {
      throw InputError(std::format(
          "the chat template drops parts of earlier answers, and a sample for each of those would "
          "take over 64 MiB; {}",
          kUseChatMl));
    }
    chat.is_learnt = std::move(is_put_off);
    chat = chat.first(end);
  }
}

std::vector<Sample> ChatEncoder::encode(const Row& row) const {
  const ordered_json record = ChatRecord::json_of(row);
  const bool is_good = is_verbatim_ || is_good_example(record);
  ChatRecord chat = ChatRecord::read(record, is_verbatim_);
  if (!row.is_chat) {
    return {without_answers({{.ids = prompt_ids(chat, chat_template(), tokenizer_)}})};
  }
  check_has_answer(chat);
  if (chat.is_plain && !template_) {
    const Sample sample = plainly_joined(chat, tokenizer_, is_verbatim_);
    return {is_good ? sample : without_answers(sample)};
  }
  if (dialect_) dialect_->translate(chat);
  if (!is_good) chat.is_learnt.assign(chat.is_learnt.size(), false);
  if (is_verbatim_ || !learns_anything(chat)) return {tag_answers(render(chat), tokenizer_)};
  return naming_chatml_on_failure([&] { return samples_with_every_part(std::move(chat)); });
}

std::vector<TokenId> ChatEncoder::whole_ids(ChatRecord chat) const {
  if (dialect_) dialect_->translate(chat);
  return naming_chatml_on_failure([&] {
    const std::vector<DroppedPart> dropped = dropped_parts(chat, chat_template());
    if (!dropped.empty()) fail_dropped(dropped.front());
    return tokenizer_.encode(chat_template().text(chat.messages, chat.tools, chat.arguments));
  });
}

std::vector<TokenId> ChatEncoder::open_ids(ChatRecord chat) const {
  if (dialect_) dialect_->translate(chat);
  return tokenizer_.encode(chat_template().prompt(chat.messages, chat.tools, chat.arguments));
}

std::vector<TokenId> chat_prompt(const Row& row, const ChatTemplate& chat_template,
                                 const Tokenizer& tokenizer) {
  try {
    ChatRecord chat = ChatRecord::read(ChatRecord::json_of(row));
    TemplateDialect(chat_template).translate(chat);
    return prompt_ids(chat, chat_template, tokenizer);
  } catch (const InputError& error) {
    row.fail(error.what());
  }
}

}  // namespace tactus::detail
