#include "tasks/embedder/prompted_texts.h"

#include <algorithm>
#include <ranges>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/samples/row_tokens.h"

namespace tactus::detail {

PromptedTexts::PromptedTexts(const Prompts& prompts, const Tokenizer& tokenizer, bool is_verbatim)
    : tokenizer_(tokenizer),
      frame_(tokenizer.frame()),
      is_verbatim_(is_verbatim),
      message_(prompts.message) {
  if (message_ != Prompts::Message::None) {
    const std::optional<ChatTemplate> own = ChatTemplate::of(tokenizer.files());
    if (!own) {
      throw InputError(
          "the model's modality_config has \"message\", and its tokenizer has no chat template");
    }
    template_ = std::make_shared<ChatTemplate>(*own);
  }
  if (!prompts.lowercases) return;
  lower_ = make_normalizer({{"type", "Lowercase"}});
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    if (tokenizer.is_special(id) && !tokenizer.token(id).empty()) {
      special_spellings_.push_back(tokenizer.token(id));
    }
  }
}

std::string PromptedTexts::lowered_if_wanted(std::string_view text) const {
  if (!lower_) return std::string(text);
  std::string lowered;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < text.size(); at = std::max(at + 1, begin)) {
    const auto spelt = std::ranges::find_if(
        special_spellings_, [&](const auto& token) { return text.substr(at).starts_with(token); });
    if (spelt == special_spellings_.end()) continue;
    lowered += lower_(text.substr(begin, at - begin)) + *spelt;
    begin = at + spelt->size();
  }
  return lowered + lower_(text.substr(begin));
}

PromptedTexts::Encoded PromptedTexts::framed(std::vector<TokenId> ids,
                                             std::int64_t max_length) const {
  const std::int64_t full_length = std::ssize(ids) + frame_.size();
  const bool is_empty = ids.empty();
  ids.resize(std::min(ids.size(), Cutting{max_length, TooLong::Truncate, frame_}.room(1)));
  return {Sample::framed(frame_, ids).ids, full_length, is_empty};
}

std::vector<TokenId> PromptedTexts::chat_ids(const std::string& text, const Prompt& prompt) const {
  using nlohmann::ordered_json;
  ordered_json messages = ordered_json::array();
  const auto add = [&](const char* role, const std::string& content) {
    const ordered_json part = {{"type", "text"}, {"text", content}};
    messages.push_back(
        {{"role", role},
         {"content", message_ == Prompts::Message::Flat ? ordered_json(content)
                                                        : ordered_json::array({part})}});
  };
  if (!prompt.text.empty()) add("system", prompt.text);
  add("user", text);
  ordered_json arguments = ordered_json::object();
  if (!prompt.task.empty()) arguments["task"] = prompt.task;
  return tokenizer_.encode(lowered_if_wanted(template_->text(messages, {}, arguments)));
}

// A chat that is cut keeps what the template puts after any text, which the pooling may read.
PromptedTexts::Encoded PromptedTexts::in_chat(const std::string& text, const Prompt& prompt,
                                              std::int64_t max_length) const {
  std::vector<TokenId> ids = chat_ids(text, prompt);
  const std::int64_t full_length = std::ssize(ids);
  if (full_length > max_length) {
    const std::vector<TokenId> one = chat_ids("0", prompt);
    const std::vector<TokenId> other = chat_ids("1 2 3 4", prompt);
    const auto ending =
        std::ranges::mismatch(std::views::reverse(one), std::views::reverse(other)).in1;
    ids.resize(max_length);
    std::copy_n(one.rbegin(), std::min(ending - one.rbegin(), max_length), ids.rbegin());
  }
  return {std::move(ids), full_length};
}

PromptedTexts::Encoded PromptedTexts::encode(const nlohmann::json& text, const Prompt& prompt,
                                             std::int64_t max_length) const {
  const bool has_ids = text.is_array() && !text.empty() && text[0].is_number();
  if (has_ids || (prompt.text.empty() && !lower_ && !template_)) {
    return framed(unframed_ids(text, tokenizer_, is_verbatim_), max_length);
  }
  const std::string whole =
      text.is_string() ? text.get<std::string>() : join(text.get<std::vector<std::string>>(), " ");
  Encoded encoded =
      template_ ? in_chat(whole, prompt, max_length)
                : framed(tokenizer_.encode(lowered_if_wanted(prompt.text + whole)), max_length);
  encoded.is_empty = trim(whole).empty();
  return encoded;
}

std::int64_t PromptedTexts::length_of(const std::string& prompt) const {
  if (prompt.empty() || template_) return 0;
  const std::vector<TokenId> ids =
      Sample::framed(frame_, tokenizer_.encode(lowered_if_wanted(prompt))).ids;
  return std::ssize(ids) - (!ids.empty() && tokenizer_.is_special(ids.back()) ? 1 : 0);
}

}  // namespace tactus::detail
