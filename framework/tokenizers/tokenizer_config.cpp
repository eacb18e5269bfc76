#include "tactus/tokenizers/tokenizer_config.h"

#include <algorithm>

#include "tactus/core/json.h"
#include "tactus/core/supported_settings.h"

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
  const auto id_of = [&](const std::string& spelling) {
    const auto found = std::ranges::find(tokens, spelling);
    return found == tokens.end() ? kNoToken : static_cast<TokenId>(found - tokens.begin());
  };
  SpecialTokens special{};
  for (const Role& role : kRoles) {
    const json stated = stated_token(model, role.key);
    TokenId& id = special.*role.id =
                      stated.is_string() ? id_of(stated.get<std::string>()) : kNoToken;
    for (const char* const spelling : role.usual_spellings) {
      const TokenId usual = id == kNoToken ? id_of(spelling) : kNoToken;
      if (usual != kNoToken && is_special[usual]) id = usual;
    }
  }
  if (!frame.single.before.empty()) special.start = frame.single.before.front();
  if (!frame.single.after.empty()) special.separator = frame.single.after.back();
  return special;
}

FileMap files_with_special_tokens(const ModelDescription& model,
                                  const std::vector<std::string>& tokens,
                                  const SpecialTokens& special, const Frame& frame) {
  FileMap files;
  for (const char* const name :
       {"tokenizer.json", "added_tokens.json", "special_tokens_map.json"}) {
    if (model.has(name)) files[name] = model.at(name).contents;
  }
  json config = model.json("tokenizer_config.json");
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
  files["tokenizer_config.json"] = json_text(config);
  return files;
}

}  // namespace tactus::detail
