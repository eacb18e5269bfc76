#include "text/tokenizers/tokenizer_config.h"

#include <algorithm>

#include "core/json.h"
#include "core/supported_settings.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

struct Role {
  const char* key;
  TokenId SpecialTokens::* id;
  std::array<const char*, 2> usual_spellings;
};

constexpr auto kRoles = std::to_array<Role>({
    {"pad_token", &SpecialTokens::pad, {"[PAD]", "<pad>"}},
    {"unk_token", &SpecialTokens::unknown, {"[UNK]", "<unk>"}},
    {"cls_token", &SpecialTokens::start, {"[CLS]", "<s>"}},
    {"sep_token", &SpecialTokens::separator, {"[SEP]", "</s>"}},
    {"mask_token", &SpecialTokens::mask, {"[MASK]", "<mask>"}},
});

json stated_token(const ModelDescription& model, const char* key) {
  json stated = member(model.json("tokenizer_config.json"), key);
  if (stated.is_null()) stated = member(model.json("special_tokens_map.json"), key);
  return stated.is_object() ? member(stated, "content") : stated;
}

TokenId id_spelt(const json& spelling, const std::vector<std::string>& tokens) {
  if (!spelling.is_string()) return kNoToken;
  const auto found = std::ranges::find(tokens, spelling.get_ref<const std::string&>());
  return found == tokens.end() ? kNoToken : static_cast<TokenId>(found - tokens.begin());
}

TokenId first_special(std::span<const char* const> spellings,
                      const std::vector<std::string>& tokens, const std::vector<bool>& is_special) {
  for (const char* const spelling : spellings) {
    const TokenId id = id_spelt(spelling, tokens);
    if (id != kNoToken && is_special[id]) return id;
  }
  return kNoToken;
}

// These are defaults of GPT-2's class, which is not the class that the files will name.
void name_end_of_text(json& config, const std::string& spelling) {
  config["eos_token"] = spelling;
  if (spelling == kEndOfText && !config.contains("bos_token")) config["bos_token"] = spelling;
}

}  // namespace

bool apply_tokenizer_config(const ModelDescription& model, json& stored) {
  expect_settings(member(stored, "truncation"), {{"direction", "Right"}},
                  model.at("tokenizer.json").origin + ": truncation");
  if (!model.has("tokenizer_config.json")) return false;
  const json config = model.json("tokenizer_config.json");
  expect_settings(config, {{"split_special_tokens", false}, {"truncation_side", "right"}},
                  model.at("tokenizer_config.json").origin);
  const json adds_space = member(config, "add_prefix_space");
  json& pre_tokenizer = stored["pre_tokenizer"];
  if (!adds_space.is_boolean() || member(pre_tokenizer, "type") != "ByteLevel") return false;
  return std::exchange(pre_tokenizer["add_prefix_space"], adds_space) != adds_space;
}

SpecialTokens special_tokens_of(const ModelDescription& model,
                                const std::vector<std::string>& tokens,
                                const std::vector<bool>& is_special, const Frame& frame) {
  // A decoder's files name their tokens, and its vocabulary may have a <pad> that goes unused.
  const bool is_decoders =
      frame.single.after.empty() && stated_token(model, "eos_token").is_string();
  SpecialTokens special{};
  for (const Role& role : kRoles) {
    TokenId& id = special.*role.id = id_spelt(stated_token(model, role.key), tokens);
    if (id != kNoToken || (is_decoders && role.id == &SpecialTokens::pad)) continue;
    id = first_special(role.usual_spellings, tokens, is_special);
  }
  if (!frame.single.before.empty()) special.start = frame.single.before.front();
  if (!frame.single.after.empty()) special.separator = frame.single.after.back();
  return special;
}

TokenId end_of_text_of(const ModelDescription& model, const std::vector<std::string>& tokens,
                       const std::vector<bool>& is_special, const Frame& frame) {
  constexpr std::array kUsualSpellings = {kEndOfText, "<|end_of_text|>", "</s>"};
  const TokenId stated = id_spelt(stated_token(model, "eos_token"), tokens);
  if (stated != kNoToken) return stated;
  return frame.single.after.empty() ? first_special(kUsualSpellings, tokens, is_special)
                                    : frame.single.after.back();
}

FileMap files_with_special_tokens(const ModelDescription& model,
                                  const std::vector<std::string>& tokens,
                                  const SpecialTokens& special, TokenId end_of_text,
                                  const Frame& frame) {
  FileMap files;
  for (const char* const name :
       {"tokenizer.json", "added_tokens.json", "special_tokens_map.json"}) {
    if (model.has(name)) files[name] = model.at(name).contents;
  }
  for (const auto& [name, file] : model.files()) {
    if (is_template_file(name)) files[name] = file.contents;
  }
  json config = model.json("tokenizer_config.json");
  // It is that of the run that wrote the files.
  config.erase(kTemplateDateKey);
  // A family's own class rebuilds the pipeline; this one takes tokenizer.json as it is.
  config["tokenizer_class"] = "PreTrainedTokenizerFast";
  if (!config.contains("model_input_names")) {
    config["model_input_names"] = json::array({"input_ids", "attention_mask"});
    if (frame.second_type_from.value_or(0) > 0) {
      config["model_input_names"].push_back("token_type_ids");
    }
  }
  for (const Role& role : kRoles) {
    if (special.*role.id != kNoToken) config[role.key] = tokens[special.*role.id];
  }
  if (end_of_text != kNoToken && frame.single.after.empty() &&
      stated_token(model, "eos_token").is_null()) {
    name_end_of_text(config, tokens[end_of_text]);
  }
  files["tokenizer_config.json"] = json_text(config);
  return files;
}

}  // namespace tactus::detail
