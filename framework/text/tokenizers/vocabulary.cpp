#include "text/tokenizers/vocabulary.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "text/templates/template_files.h"
#include "text/tokenizers/hugging_face_files.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/tokenizer_keys.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Samples must be [CLS] A [SEP], or [CLS] A [SEP] B [SEP] with the type 1 from B on.
void check_frame(const json& stored, const std::string& origin) {
  expect_settings(member(stored, "truncation"), {{"direction", "Right"}}, origin + ": truncation");
  const json processor = member(stored, "post_processor");
  if (member(processor, "type") == "BertProcessing") return;
  const auto piece = [](const char* kind, const char* id, int type) {
    return json{{kind, {{"id", id}, {"type_id", type}}}};
  };
  const json single = {piece("SpecialToken", "[CLS]", 0), piece("Sequence", "A", 0),
                       piece("SpecialToken", "[SEP]", 0)};
  json pair = single;
  pair.insert(pair.end(), {piece("Sequence", "B", 1), piece("SpecialToken", "[SEP]", 1)});
  expect_settings(processor, {{"type", "TemplateProcessing"}, {"single", single}, {"pair", pair}},
                  origin + ": post_processor");
}

std::vector<std::string> tokens_in_json(const json& stored, const std::string& origin) {
  const json model = member(stored, "model");
  expect_settings(model,
                  {{"type", "WordPiece"},
                   {"unk_token", "[UNK]"},
                   {"continuing_subword_prefix", kContinuation},
                   {"max_input_chars_per_word", kLongestWord}},
                  origin);
  expect_settings(member(stored, "pre_tokenizer"), {{"type", "BertPreTokenizer"}}, origin);
  expect_settings(member(stored, "normalizer"), {{"type", "BertNormalizer"}, {"clean_text", true}},
                  origin);
  const json vocab = member(model, "vocab");
  if (!vocab.is_object() || vocab.empty()) throw InputError(origin + ": it has no WordPiece vocab");
  std::vector<std::string> tokens;
  for (const auto& [token, id] : vocab.items()) {
    // A vocab.txt that repeated some lines leaves gaps.
    if (!id.is_number_unsigned() || id.get<std::size_t>() >= 2 * vocab.size() ||
        token.find_first_of("\r\n") != std::string::npos) {
      throw InputError(std::format("{}: the token {} is impossible", origin, excerpt(token)));
    }
    tokens.resize(std::max(tokens.size(), id.get<std::size_t>() + 1));
    tokens[id.get<std::size_t>()] = token;
  }
  return tokens;
}

bool has_no_capitals(const std::vector<std::string>& tokens) {
  return std::ranges::all_of(tokens, [](const std::string& token) {
    return token.starts_with('[') || token.starts_with('<') || token == to_lower(token);
  });
}

// The first of the two settings that is true or false.
std::optional<bool> flag_in(const json& first, const json& second) {
  if (first.is_boolean()) return first.get<bool>();
  return second.is_boolean() ? std::optional(second.get<bool>()) : std::nullopt;
}

void check_tokenizer_config(const ModelDescription& model) {
  for (const char* const name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (!model.has(name)) continue;
    expect_settings(model.json(name),
                    {{"do_basic_tokenize", true},
                     {"word_tokenizer_type", "basic"},
                     {"subword_tokenizer_type", "wordpiece"},
                     {"split_special_tokens", false},
                     {"truncation_side", "right"},
                     {"cls_token", "[CLS]"},
                     {"sep_token", "[SEP]"},
                     {"mask_token", "[MASK]"},
                     {"unk_token", "[UNK]"}},
                    model.at(name).origin);
  }
}

}  // namespace

ModelDescription describe_vocabulary(const std::filesystem::path& file) {
  ModelDescription description;
  description.add_file(file.extension() == ".json" ? "tokenizer.json" : "vocab.txt", file);
  if (!description.has(file.filename())) return description;
  for (const char* const name :
       {"tokenizer_config.json", "added_tokens.json", "special_tokens_map.json"}) {
    if (std::filesystem::exists(file.parent_path() / name)) {
      description.add_file(name, file.parent_path() / name);
    }
  }
  add_template_files(description, file.parent_path());
  return description;
}

ModelDescription describe_files(const FileMap& files) {
  ModelDescription description;
  for (const auto& [name, contents] : files) description.add(name, {name, contents});
  return description;
}

std::vector<std::string> tokens_in_text(const ModelDescription::File& file) {
  std::vector<std::string> tokens = split(file.contents, '\n');
  for (std::string& token : tokens) token = trim(token);
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  if (tokens.empty()) throw InputError(file.origin + ": the vocabulary is empty");
  return tokens;
}

std::optional<std::string> tokenizer_type_of(const ModelDescription& model) {
  const json stated = model.json("tokenizer_config.json")[kTokenizerTypeKey];
  if (stated.is_string()) return stated.get<std::string>();
  if (!model.has("tokenizer.json")) {
    return model.has("vocab.txt") ? std::optional("wordpiece") : std::nullopt;
  }
  json stored = model.json("tokenizer.json");
  const std::string type = subword_model_type(stored["model"]);
  if (type == "BPE") return "bpe";
  const bool is_berts =
      type == "WordPiece" && member(stored["post_processor"], "type") != "RobertaProcessing";
  return is_berts ? "wordpiece" : "huggingface";
}

Vocabulary read_vocabulary(const ModelDescription& model) {
  const bool in_json = model.has("tokenizer.json");
  const ModelDescription::File& file = model.at(in_json ? "tokenizer.json" : "vocab.txt");
  const json stored = model.json("tokenizer.json");
  const json config = model.json("tokenizer_config.json");
  const json normalizer = member(stored, "normalizer");
  const std::vector<std::string> tokens =
      in_json ? tokens_in_json(stored, file.origin) : tokens_in_text(file);

  // Tactus saves a decoder's without the closing separator.
  if (in_json && !config.contains(kTokenizerTypeKey)) check_frame(stored, file.origin);
  check_tokenizer_config(model);
  check_tokenizer_keys(model, stored);
  const auto stated = [&](const char* in_config, const char* in_normalizer) {
    return flag_in(member(config, in_config), member(normalizer, in_normalizer));
  };
  return {
      .tokens = tokens,
      .is_uncased = stated("do_lower_case", "lowercase").value_or(has_no_capitals(tokens)),
      .strips_accents = stated("strip_accents", "strip_accents"),
      .splits_ideographs = stated("tokenize_chinese_chars", "handle_chinese_chars").value_or(true),
      .added = read_added_tokens(model, member(stored, "added_tokens"), tokens)};
}

}  // namespace tactus::detail
