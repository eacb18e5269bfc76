#include "text/chats/turn_markers.h"

#include <algorithm>
#include <optional>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/templates/chat_template.h"
#include "text/tokenizers/token_adding.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

constexpr std::string_view kSampleAnswer = "SampleAnswer";

// Empty if the template cannot write it.
RenderedChat sample_chat(const Tokenizer& tokenizer, ordered_json answer) {
  answer["role"] = "assistant";
  try {
    const std::optional<ChatTemplate> chat_template = ChatTemplate::of(tokenizer.files());
    if (!chat_template) return {};
    return chat_template->render(
        ordered_json::array({{{"role", "user"}, {"content", "Hello"}}, std::move(answer)}));
  } catch (const InputError&) {
    return {};
  }
}

std::string plain_chat(const Tokenizer& tokenizer) {
  return sample_chat(tokenizer, {{"content", kSampleAnswer}}).text;
}

// Such as <|im_end|> or [EOT].
std::string marker_at_start(std::string_view text) {
  if (!text.starts_with('<') && !text.starts_with('[')) return {};
  const std::size_t last = text.find_first_of(text[0] == '<' ? ">\n" : "]\n");
  const bool is_closed = last != std::string_view::npos && text[last] != '\n';
  return is_closed ? std::string(text.substr(0, last + 1)) : "";
}

// The unknown token is special too, but not spelt in the text.
std::vector<std::string> special_tokens_in(std::string_view text, const Tokenizer& tokenizer) {
  std::vector<std::string> tokens;
  for (const TokenId id : tokenizer.encode(text)) {
    if (tokenizer.is_special(id) && text.find(tokenizer.token(id)) != std::string_view::npos) {
      tokens.push_back(tokenizer.token(id));
    }
  }
  return tokens;
}

std::string marker_after_answer(std::string_view chat, const Tokenizer& tokenizer) {
  const std::size_t answer = chat.rfind(kSampleAnswer);
  if (answer == std::string_view::npos) return {};
  const std::string_view rest = trim(chat.substr(answer + kSampleAnswer.size()));
  const std::string marker = marker_at_start(rest);
  const std::vector<std::string> special = special_tokens_in(rest, tokenizer);
  // A tag such as </answer> may come before the token that ends the turn.
  return special.empty() || is_spelt_as_special(marker) ? marker : special.front();
}

std::string marker_after_call(const Tokenizer& tokenizer) {
  const auto [text, answers] = sample_chat(tokenizer, ordered_json::parse(R"({"content": "",
      "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": {"a": 1}}}]})"));
  if (answers.empty()) return {};
  const auto [from, to] = answers.back();
  const std::string_view call = std::string_view(text).substr(from, to - from);
  const std::vector<std::string> special = special_tokens_in(call, tokenizer);
  return !special.empty() && trim(call).ends_with(special.back()) ? special.back() : "";
}

}  // namespace

std::vector<std::string> closing_markers(const Tokenizer& tokenizer) {
  const std::string usual = marker_after_answer(plain_chat(tokenizer), tokenizer);
  if (usual.empty()) return {};
  const std::string of_call = marker_after_call(tokenizer);
  if (of_call.empty() || of_call == usual || token_spelt(usual, tokenizer) == kNoToken) {
    return {usual};
  }
  return {usual, of_call};
}

std::vector<std::string> missing_markers(const Tokenizer& tokenizer) {
  const std::string chat = plain_chat(tokenizer);
  const std::string closing = marker_after_answer(chat, tokenizer);
  if (closing.empty() || token_spelt(closing, tokenizer) != kNoToken) return {};
  std::vector<std::string> missing;
  for (std::size_t at = 0; at < chat.size(); ++at) {
    const std::string marker = marker_at_start(std::string_view(chat).substr(at));
    if ((marker == closing || is_spelt_as_special(marker)) &&
        token_spelt(marker, tokenizer) == kNoToken && std::ranges::count(missing, marker) == 0) {
      missing.push_back(marker);
    }
  }
  return missing;
}

TokenId token_spelt(const std::string& text, const Tokenizer& tokenizer) {
  // A tokenizer may put a space before it.
  const std::vector<TokenId> ids = tokenizer.encode(text);
  return !ids.empty() && tokenizer.token(ids.back()) == text ? ids.back() : kNoToken;
}

}  // namespace tactus::detail
