#include "text_models/prompt_encoder.h"

#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_record.h"

namespace tactus::detail {
namespace {

// The row as a chat that has a system prompt: its own, or else this one.
Row with_system_prompt(Row row, const std::string& system) {
  try {
    nlohmann::ordered_json record = ChatRecord::json_of(row);
    if (ChatRecord::read(record).messages[0]["role"] == "system") return row;
    record["system"] = system;
    row.texts = {record.dump()};
    row.is_chat = true;
  } catch (const InputError& error) {
    row.fail(error.what());
  }
  return row;
}

void check_system_prompt(const std::string& system, const ChatTemplate& chat_template,
                         const Tokenizer& tokenizer) {
  const Row probe{.file = std::make_shared<std::string>("the system prompt"), .texts = {"Hello"}};
  if (system.empty()) probe.fail("it is empty");
  if (find_invalid_utf8(system) != std::string::npos) probe.fail("it is not valid UTF-8");
  const auto ids_with = [&](const std::string& text) {
    return chat_prompt(with_system_prompt(probe, text), chat_template, tokenizer);
  };
  if (ids_with("Be brief") == ids_with("Be brief and kind")) {
    probe.fail("the model's chat template leaves it out");
  }
}

}  // namespace

PromptEncoder::PromptEncoder(const Model& model, bool as_chat, std::optional<std::string> system)
    : generator_(dynamic_cast<const TextGenerator*>(&model)),
      tokenizer_(model.tokenizer()),
      system_(std::move(system)) {
  if (generator_ == nullptr || tokenizer_ == nullptr) {
    throw InputError("the model writes no text; that takes one that predicts the next token");
  }
  if (!as_chat && !system_) return;
  template_ = ChatTemplate::of(tokenizer_->files());
  if (!template_) throw InputError("the model has no chat template, so give it plain prompts");
  if (system_) check_system_prompt(*system_, *template_, *tokenizer_);
}

std::vector<TokenId> PromptEncoder::encode(const Row& row) const {
  std::vector<TokenId> ids;
  if (template_) {
    ids = chat_prompt(system_ ? with_system_prompt(row, *system_) : row, *template_, *tokenizer_);
  }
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
