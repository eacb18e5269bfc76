#include "tasks/model_files/token_files.h"

#include <algorithm>

#include "core/json.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/model_files/config_file.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::tasks {
namespace {

using detail::member;
using nlohmann::json;

void name_pad_token(std::int64_t id, const Tokenizer& tokenizer, FileMap& files) {
  if (id == tokenizer.special().pad || id >= tokenizer.size()) return;
  // An ordinary token that is named so would be tokenized in another way.
  if (!tokenizer.is_special(static_cast<TokenId>(id))) return;
  files.merge(tokenizer.files());
  for (const char* const name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (!files.contains(name)) continue;
    json config = detail::parse_json_object(files[name], name);
    config["pad_token"] = tokenizer.token(static_cast<TokenId>(id));
    files[name] = detail::json_text(config);
  }
}

}  // namespace

json inherited_token_ids(const detail::ModelDescription& pretrained, const Tokenizer& tokenizer) {
  json ids = json::object();
  const json config = pretrained.json("config.json");
  for (const char* const key : {"bos_token_id", "eos_token_id"}) {
    if (!member(config, key).is_null()) ids[key] = config[key];
  }
  json end = member(pretrained.json("tokenizer_config.json"), "eos_token");
  if (end.is_object()) end = member(end, "content");
  const TokenId own = tokenizer.end_of_text();
  if (end.is_string() && own != kNoToken && end != tokenizer.token(own)) ids["eos_token_id"] = own;
  return ids;
}

std::optional<std::int64_t> padding_of(const Family& family, const Tokenizer& tokenizer) {
  if (family.padding()) return family.padding();
  if (tokenizer.special().pad != kNoToken) return tokenizer.special().pad;
  if (!family.is_causal()) return {};
  // A classifier skips the padding at a text's end, so a token that ends every text comes last.
  const std::vector<TokenId> ending = tokenizer.frame().single.after;
  const TokenId end = tokenizer.end_of_text();
  for (const TokenId id : {end, tokenizer.special().unknown, tokenizer.special().start}) {
    if (id != kNoToken && std::ranges::count(ending, id) == 0) return id;
  }
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    if (tokenizer.is_special(id) && std::ranges::count(ending, id) == 0) return id;
  }
  return end != kNoToken ? std::optional(end) : std::nullopt;
}

void state_padding(const Family& family, const Tokenizer& tokenizer, const std::string& model_class,
                   json& config, FileMap& files) {
  const std::optional<std::int64_t> padding = padding_of(family, tokenizer);
  // The row of a `pad_token_id` is no longer trained, and a decoder's is often its end token.
  const bool needs_id = !family.is_causal() || model_class.ends_with("SequenceClassification");
  const std::optional<std::int64_t> stated = needs_id ? padding : family.padding();
  config["pad_token_id"] = stated ? json(*stated) : nullptr;
  if (padding && family.is_causal() && !model_class.ends_with(family.naming().causal_lm_suffix)) {
    name_pad_token(*padding, tokenizer, files);
  }
}

void complete_token_files(const Families& families, FileMap& files) {
  const detail::ModelDescription model = detail::describe_files(files);
  const Config described = described_by(families.of(model).make(), model);
  const Family& family = *described.family;
  if (!family.is_causal() || !model.has("tokenizer.json")) return;
  std::optional<JsonTokenizer> tokenizer;
  try {
    tokenizer.emplace(model);
  } catch (const InputError&) {
    return;  // transformers may still read it
  }
  if (model.is_class(family.naming().causal_lm_suffix)) {
    files[kGenerationConfigFile] =
        GenerationConfig(generation_settings_of(model), *tokenizer).file();
    return;
  }
  json config = model.json("config.json");
  const bool classifies = model.is_class("SequenceClassification");
  state_padding(family, *tokenizer, classifies ? "SequenceClassification" : "", config, files);
  files["config.json"] = detail::json_text(config);
}

}  // namespace tactus::tasks
