#include "text_models/prompt_encoder.h"

#include "tactus/core/errors.h"

namespace tactus::detail {

PromptEncoder::PromptEncoder(const Model& model, bool as_chat)
    : generator_(dynamic_cast<const TextGenerator*>(&model)), tokenizer_(model.tokenizer()) {
  if (generator_ == nullptr || tokenizer_ == nullptr) {
    throw InputError("the model writes no text; that takes one that predicts the next token");
  }
  if (!as_chat) return;
  template_ = ChatTemplate::of(tokenizer_->files());
  if (!template_) throw InputError("the model has no chat template, so give it plain prompts");
}

std::vector<TokenId> PromptEncoder::encode(const Row& row) const {
  std::vector<TokenId> ids;
  if (template_) ids = chat_prompt(row, *template_, *tokenizer_);
  try {
    if (!template_) {
      if (row.texts.size() != 1 || !row.texts[0].is_string()) throw InputError("expected one text");
      ids = generator_->encode_prompt(row.texts[0].get_ref<const std::string&>());
    }
    generator_->check_prompt(ids);
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  return ids;
}

}  // namespace tactus::detail
