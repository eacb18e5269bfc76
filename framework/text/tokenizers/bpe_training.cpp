#include "text/tokenizers/bpe_training.h"

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/exported_stages.h"
#include "text/tokenizers/merge_learner.h"
#include "text/tokenizers/pipeline/byte_level.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/tokenizer_config.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// In RoBERTa's order, since its positions begin after the id of the padding.
constexpr std::array kBpeSpecialTokens = {"<s>", "<pad>", "</s>", "<unk>", "<mask>"};

void add_special_token(const std::string& name, MergeLearner& learner, json& stored) {
  // The mask stands for a word together with the space before it.
  stored["added_tokens"].push_back({{"id", learner.add_token(name)},
                                    {"content", name},
                                    {"special", true},
                                    {"single_word", false},
                                    {"lstrip", name == "<mask>"},
                                    {"rstrip", false},
                                    {"normalized", false}});
}

void add_robertas_tokens(MergeLearner& learner, json& stored) {
  for (const char* const name : kBpeSpecialTokens) add_special_token(name, learner, stored);
  stored["post_processor"] = {{"type", "RobertaProcessing"},
                              {"cls", json::array({"<s>", learner.add_token("<s>")})},
                              {"sep", json::array({"</s>", learner.add_token("</s>")})},
                              {"trim_offsets", true},
                              {"add_prefix_space", false}};
}

void add_byte_level_words(const std::vector<std::string>& texts, const PreTokenizer& split,
                          MergeLearner& learner) {
  // Longer words are hardly language, and each merge in them is slow.
  constexpr std::size_t kLongestLearntWord = 200;
  std::unordered_map<std::string, std::int64_t> counts;
  for (const std::string& text : texts) {
    check_utf8(text);
    split({text}, [&](TextSpan word) { ++counts[std::string(word.text)]; });
  }
  for (const auto& [word, count] : std::map(counts.begin(), counts.end())) {
    std::vector<std::string> characters;
    for (const char byte : word) {
      (starts_character(byte) ? characters.emplace_back() : characters.back()) += byte;
    }
    if (characters.size() <= kLongestLearntWord) learner.add_word(characters, count);
  }
}

}  // namespace

std::string train_bpe(const std::vector<std::string>& texts, std::int64_t size, BpeStyle style,
                      BpeWords words) {
  if (size < kSmallestBpeVocabulary) {
    throw InputError(std::format("byte-level BPE needs at least {} tokens, got {}",
                                 kSmallestBpeVocabulary, size));
  }
  const json byte_level = {{"type", "ByteLevel"},
                           {"add_prefix_space", false},
                           {"trim_offsets", true},
                           {"use_regex", true}};
  json stored = {{"version", "1.0"}, {"pre_tokenizer", byte_level}, {"decoder", byte_level}};
  if (words == BpeWords::Qwen2) stored.update(qwen2_stages());
  MergeLearner learner(/*continuation_size=*/0);
  if (style == BpeStyle::Roberta) {
    add_robertas_tokens(learner, stored);
  } else {
    add_special_token(kEndOfText, learner, stored);
  }
  for (int byte = 0; byte < 256; ++byte) {
    std::string spelling;
    append_byte_level(std::string(1, static_cast<char>(byte)), spelling);
    learner.add_token(spelling);
  }
  add_byte_level_words(texts, make_pre_tokenizer(stored["pre_tokenizer"]), learner);

  json& model = stored["model"] = {{"type", "BPE"}, {"merges", json::array()}};
  const std::vector<std::string>& tokens = learner.tokens();
  for (const auto& [left, right] : learner.merge_until(size)) {
    model["merges"].push_back(tokens[left] + " " + tokens[right]);
  }
  for (std::size_t id = 0; id < tokens.size(); ++id) model["vocab"][tokens[id]] = id;
  return json_line(stored);
}

ModelDescription describe_learnt_bpe(std::string tokenizer_json, BpeStyle style) {
  const bool is_robertas = style == BpeStyle::Roberta;
  const json config = {{"bos_token", is_robertas ? "<s>" : kEndOfText},
                       {"eos_token", is_robertas ? "</s>" : kEndOfText}};
  ModelDescription model;
  model.add("tokenizer.json", {"the learnt tokenizer", std::move(tokenizer_json)});
  model.add("tokenizer_config.json", {"the learnt tokenizer", config.dump()});
  return model;
}

}  // namespace tactus::detail
