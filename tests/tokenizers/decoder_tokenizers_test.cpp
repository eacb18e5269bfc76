#include "core/json.h"
#include "support/workspace.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "text/tokenizers/bpe_training.h"

namespace tactus::test {
namespace {

JsonTokenizer configured(const std::string& pipeline, const nlohmann::json& config) {
  write("tokenizer.json",
        contents_of(source_folder() / "tests/parity/golden/pipelines" / (pipeline + ".json")));
  write("tokenizer_config.json", config.dump());
  return JsonTokenizer::load("tokenizer.json");
}

JsonTokenizer learnt_for_writing(const std::string& text) {
  constexpr auto kStyle = detail::BpeStyle::Gpt2;
  return JsonTokenizer(detail::describe_learnt_bpe(detail::train_bpe({text}, 300, kStyle), kStyle));
}

nlohmann::json saved_config(const Tokenizer& tokenizer) {
  return nlohmann::json::parse(tokenizer.files().at("tokenizer_config.json"));
}

}  // namespace

TEST_CASE_METHOD(Workspace, "the end token is the eos_token, and a decoder need not have padding") {
  const JsonTokenizer named = configured("qwen", {{"eos_token", {{"content", "<mask>"}}}});
  CHECK(named.token(named.end_of_text()) == "<mask>");
  CHECK(named.special().pad == kNoToken);
  CHECK_FALSE(saved_config(named).contains("pad_token"));

  const JsonTokenizer padded = configured("llama", {{"eos_token", "</s>"}, {"pad_token", "</s>"}});
  CHECK(padded.special().pad == padded.end_of_text());
}

TEST_CASE_METHOD(Workspace, "files that name no tokens, as GPT-2's, are saved with its end token") {
  write("tokenizer.json", learnt_for_writing("a cat").files().at("tokenizer.json"));
  const JsonTokenizer tokenizer = JsonTokenizer::load("tokenizer.json");
  CHECK(tokenizer.token(tokenizer.end_of_text()) == "<|endoftext|>");
  CHECK(saved_config(tokenizer)["eos_token"] == "<|endoftext|>");
  CHECK(saved_config(tokenizer)["bos_token"] == "<|endoftext|>");
  const SpecialTokens special = tokenizer.special();
  for (const TokenId id : {special.pad, special.mask, special.unknown}) CHECK(id == kNoToken);
}

TEST_CASE("a BPE that is learnt for writing has no frame, and has tokens for indentation") {
  std::string code;
  for (int i = 0; i < 20; ++i) code += "if a:\n        b\n";
  const JsonTokenizer tokenizer = learnt_for_writing(code);
  CHECK(tokenizer.frame().size() == 0);
  CHECK(tokenizer.encode("\n        b").size() == 2);
  CHECK(saved_config(tokenizer)["eos_token"] == tokenizer.token(tokenizer.end_of_text()));
}

TEST_CASE_METHOD(Workspace, "the bytes of a text's tokens add up to the text's") {
  const std::string name = GENERATE("smollm", "modernbert", "llama");
  const JsonTokenizer tokenizer = configured(name, nlohmann::json::object());
  const std::string text = " the naïve\n\n東京 👩‍👩‍👧 cat        ";
  std::int64_t bytes = 0;
  for (const TokenId id : tokenizer.encode(text + "</s>")) bytes += tokenizer.bytes_in(id);
  // Llama's puts a space before the text.
  CHECK(bytes == std::ssize(text) + (name == "llama" ? 1 : 0));
  CHECK(tokenizer.bytes_in(static_cast<TokenId>(tokenizer.size())) == 0);
}

TEST_CASE_METHOD(Workspace, "a tokenizer's files keep its chat template") {
  write("chat_template.jinja", "in a file\n");
  write("mine.jinja", "mine\r\n");
  const JsonTokenizer tokenizer = configured("smollm", {{"chat_template", "in the config"}});
  CHECK(saved_config(tokenizer)["chat_template"] == "in the config");
  CHECK(tokenizer.files().at("chat_template.jinja") == "in a file\n");
  CHECK(tokenizer.with_chat_template("mine.jinja").files().at("chat_template.jinja") == "mine\n");
}

}  // namespace tactus::test
