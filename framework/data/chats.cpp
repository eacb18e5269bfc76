#include "tactus/data/chats.h"

#include <algorithm>
#include <format>
#include <set>

#include "tactus/core/errors.h"
#include "tactus/core/strings.h"
#include "tactus/data/chat_record.h"
#include "tactus/data/row_tokens.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

bool is_answer(const ordered_json& message) { return message["role"] == "assistant"; }

ordered_json first_messages(const ChatRecord& chat, std::size_t count) {
  ordered_json first = ordered_json::array();
  for (std::size_t i = 0; i < count; ++i) first.push_back(chat.messages[i]);
  return first;
}

void check_has_answer(const ChatRecord& chat) {
  if (chat.prompt_size == chat.messages.size()) {
    throw InputError(R"(it has a "prompt" and no "completion")");
  }
  std::set<std::string> roles;
  for (std::size_t i = chat.prompt_size; i < chat.messages.size(); ++i) {
    if (is_answer(chat.messages[i])) return;
    roles.insert(excerpt(chat.messages[i]["role"].get<std::string>()));
  }
  throw InputError(std::format(R"({} has no "assistant" turn to learn from; its roles are {})",
                               chat.prompt_size > 0 ? "the completion" : "the chat",
                               brief_list({roles.begin(), roles.end()})));
}

// Where each token begins, and then where the last ends, if their texts were put end to end.
std::vector<std::size_t> token_offsets(std::span<const TokenId> ids, const Tokenizer& tokenizer) {
  std::vector<std::size_t> offsets = {0};
  for (const TokenId id : ids) {
    offsets.push_back(offsets.back() + (tokenizer.is_special(id)
                                            ? tokenizer.token(id).size()
                                            : static_cast<std::size_t>(tokenizer.bytes_in(id))));
  }
  return offsets;
}

// The text is tokenized whole. A token that reaches into an answer belongs to it.
Sample tagged(const RenderedChat& chat, const Tokenizer& tokenizer) {
  Sample sample{{.ids = tokenizer.encode(chat.text)}};
  const std::vector<std::size_t> offsets = token_offsets(sample.ids, tokenizer);
  // A tokenizer that normalizes or adds spaces moves every place after that.
  const auto among_tokens = [&](std::size_t place) {
    if (offsets.back() == chat.text.size()) return place;
    const std::string_view before = std::string_view(chat.text).substr(0, place);
    return token_offsets(tokenizer.encode(before), tokenizer).back();
  };
  sample.tags.assign(sample.ids.size(), kNoLabel);
  for (const auto& [from, to] : chat.answers) {
    if (from == to) continue;
    const std::size_t end = among_tokens(to);
    std::size_t i = std::ranges::upper_bound(offsets, among_tokens(from)) - offsets.begin() - 1;
    for (; i < sample.ids.size() && offsets[i] < end; ++i) sample.tags[i] = sample.ids[i];
  }
  return sample;
}

// As a document of pretraining.
Sample plainly_joined(const ChatRecord& chat, const Tokenizer& tokenizer) {
  const auto prompt = chat.messages[0]["content"].get<std::string>();
  const std::string text = prompt + chat.messages[1]["content"].get<std::string>();
  const Sample inner = tagged({text, {{prompt.size(), text.size()}}}, tokenizer);
  Frame frame{.single = document_ends(tokenizer)};
  Sample sample = Sample::framed(frame, inner.ids);
  std::ranges::fill(frame.single.before, kNoLabel);
  sample.tags = Sample::framed(frame, inner.tags).ids;
  return sample;
}

std::vector<TokenId> prompt_ids(const ChatRecord& chat, const ChatTemplate& chat_template,
                                const Tokenizer& tokenizer) {
  std::size_t count = chat.prompt_size;
  if (count == 0) count = chat.messages.size() - (is_answer(chat.messages.back()) ? 1 : 0);
  if (count == 0) throw InputError("the chat has no message before its answer");
  return tokenizer.encode(chat_template.prompt(first_messages(chat, count), chat.tools));
}

}  // namespace

const ChatTemplate& ChatEncoder::chat_template() const {
  if (template_) return *template_;
  throw InputError(
      "the tokenizer has no chat template; name a Jinja file in tokenizer.template, or give "
      R"("prompt" and "completion" as strings)");
}

Sample ChatEncoder::encode_one(const Row& row) const {
  const ChatRecord chat(row);
  if (!row.is_chat) {
    Sample sample{{.ids = prompt_ids(chat, chat_template(), tokenizer_)}};
    sample.tags.assign(sample.ids.size(), kNoLabel);
    return sample;
  }
  check_has_answer(chat);
  if (chat.is_plain && !template_) return plainly_joined(chat, tokenizer_);
  RenderedChat rendered = chat_template().render(chat.messages, chat.tools);
  if (const ordered_json prompt = first_messages(chat, chat.prompt_size);
      std::ranges::any_of(prompt, is_answer)) {
    const std::size_t given = chat_template().render(prompt, chat.tools).answers.size();
    auto& answers = rendered.answers;
    answers.erase(answers.begin(),
                  answers.begin() + static_cast<std::ptrdiff_t>(std::min(given, answers.size())));
  }
  return tagged(rendered, tokenizer_);
}

std::vector<TokenId> chat_prompt(const Row& row, const ChatTemplate& chat_template,
                                 const Tokenizer& tokenizer) {
  try {
    return prompt_ids(ChatRecord(row), chat_template, tokenizer);
  } catch (const InputError& error) {
    row.fail(error.what());
  }
}

}  // namespace tactus::detail
