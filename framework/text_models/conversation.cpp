#include "text_models/conversation.h"

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

ChatTemplate template_for_conversation(const Tokenizer& tokenizer) {
  if (std::optional<ChatTemplate> found = ChatTemplate::of(tokenizer.files())) return *found;
  throw InputError(
      "the model has no chat template, so it cannot hold a conversation; take one that was tuned "
      "on chats, or continue plain text with `tactus generate`");
}

}  // namespace

Conversation::Conversation(const Tokenizer& tokenizer, const std::optional<std::string>& system)
    : template_(template_for_conversation(tokenizer)), dialect_(template_), literal_(tokenizer) {
  if (system) system_ = literal_.marked(*system);
}

std::vector<TokenId> Conversation::prompt_for(const std::string& message,
                                              std::size_t skipped) const {
  ChatRecord chat;
  const auto say = [&](const char* role, const std::string& content) {
    chat.messages.push_back({{"role", role}, {"content", content}});
    chat.is_learnt.push_back(false);
  };
  if (system_) say("system", *system_);
  for (std::size_t i = skipped; i < exchanges_.size(); ++i) {
    say("user", exchanges_[i].message);
    say("assistant", exchanges_[i].answer);
  }
  say("user", literal_.marked(message));
  dialect_.translate(chat);
  return literal_.encode(template_.prompt(chat.messages));
}

void Conversation::add(const std::string& message, const std::string& answer) {
  exchanges_.push_back({literal_.marked(message), literal_.marked(answer)});
}

void Conversation::forget(std::size_t count) {
  exchanges_.erase(exchanges_.begin(), exchanges_.begin() + static_cast<std::ptrdiff_t>(count));
}

}  // namespace tactus::detail
