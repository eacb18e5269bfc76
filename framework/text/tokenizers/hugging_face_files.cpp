#include "text/tokenizers/hugging_face_files.h"

#include <set>

#include "core/json.h"

namespace tactus::detail {

using nlohmann::json;

FileMap hugging_face_files(std::string_view type, json pipeline,
                           const std::vector<std::string>& tokens, const SpecialTokens& special) {
  pipeline["version"] = "1.0";
  for (const TokenId id :
       std::set{special.pad, special.unknown, special.start, special.separator, special.mask}) {
    pipeline["added_tokens"].push_back({{"id", id},
                                        {"content", tokens.at(id)},
                                        {"special", true},
                                        {"single_word", type == "ids"},
                                        {"lstrip", false},
                                        {"rstrip", false},
                                        {"normalized", false}});
  }
  pipeline["post_processor"] = {
      {"type", "BertProcessing"},
      {"cls", json::array({tokens.at(special.start), special.start})},
      {"sep", json::array({tokens.at(special.separator), special.separator})}};
  const json config = {{"tokenizer_class", "PreTrainedTokenizerFast"},
                       {kTokenizerTypeKey, type},
                       {"model_input_names", {"input_ids", "token_type_ids", "attention_mask"}},
                       {"pad_token", tokens.at(special.pad)},
                       {"unk_token", tokens.at(special.unknown)},
                       {"cls_token", tokens.at(special.start)},
                       {"sep_token", tokens.at(special.separator)},
                       {"mask_token", tokens.at(special.mask)}};
  return {{"tokenizer.json", json_line(pipeline)}, {"tokenizer_config.json", json_text(config)}};
}

json word_level_model(const std::vector<std::string>& tokens, TokenId unknown) {
  json model = {{"type", "WordLevel"}, {"unk_token", tokens.at(unknown)}};
  for (std::size_t id = 0; id < tokens.size(); ++id) model["vocab"][tokens[id]] = id;
  return model;
}

}  // namespace tactus::detail
