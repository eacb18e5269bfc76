#include "tactus/tokenizers/vocabulary.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

json member(const json& object, const char* key) {
  return object.contains(key) ? object[key] : json();
}

// A key that is absent or null has the usual value.
void expect_settings(const json& stored, const json& supported, const std::string& origin) {
  for (const auto& [key, value] : supported.items()) {
    json given = member(stored, key.c_str());
    if (given.contains("content")) given = member(given, "content");
    if (given.is_null() || given == value) continue;
    throw InputError(std::format("{}: {} is {}, and only {} is supported", origin, key,
                                 json_line(given).substr(0, 100), value.dump()));
  }
}

// Hugging Face keeps these whole, wherever they stand. `listed` has strings, or objects with a
// content.
void expect_no_added(const json& listed, const std::string& origin) {
  for (const json& entry : listed) {
    const json token = entry.is_object() ? member(entry, "content") : entry;
    if (!token.is_string() ||
        std::ranges::count(kSpecialTokenNames, token.get<std::string>()) > 0) {
      continue;
    }
    throw InputError(std::format("{}: added tokens such as {} are not supported", origin,
                                 excerpt(token.get<std::string>())));
  }
}

std::vector<std::string> tokens_in_text(const ModelDescription::File& file) {
  std::vector<std::string> tokens = split(file.contents, '\n');
  for (std::string& token : tokens) token = trim(token);
  while (!tokens.empty() && tokens.back().empty()) tokens.pop_back();
  if (tokens.empty()) throw InputError(file.origin + ": the vocabulary is empty");
  return tokens;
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
  expect_settings(
      member(stored, "normalizer"),
      {{"type", "BertNormalizer"}, {"clean_text", true}, {"handle_chinese_chars", true}}, origin);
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
  expect_no_added(member(stored, "added_tokens"), origin);
  return tokens;
}

bool has_no_capitals(const std::vector<std::string>& tokens) {
  return std::ranges::all_of(tokens, [](const std::string& token) {
    return token.starts_with('[') || token.starts_with('<') || token == to_lower(token);
  });
}

}  // namespace

ModelDescription describe_vocabulary(const std::filesystem::path& file) {
  ModelDescription description;
  description.add_file(file.extension() == ".json" ? "tokenizer.json" : "vocab.txt", file);
  const std::filesystem::path config = file.parent_path() / "tokenizer_config.json";
  if (description.has(file.filename()) && std::filesystem::exists(config)) {
    description.add_file(config.filename(), config);
  }
  return description;
}

bool has_vocabulary(const ModelDescription& model) {
  return model.has("tokenizer.json") || model.has("vocab.txt");
}

Vocabulary read_vocabulary(const ModelDescription& model) {
  const bool in_json = model.has("tokenizer.json");
  const ModelDescription::File& file = model.at(in_json ? "tokenizer.json" : "vocab.txt");
  const json stored = model.json("tokenizer.json");
  const json config = model.json("tokenizer_config.json");
  const json normalizer = member(stored, "normalizer");
  std::vector<std::string> tokens =
      in_json ? tokens_in_json(stored, file.origin) : tokens_in_text(file);

  json stated = member(config, "do_lower_case");
  if (!stated.is_boolean()) stated = member(normalizer, "lowercase");
  const bool is_uncased = stated.is_boolean() ? stated.get<bool>() : has_no_capitals(tokens);
  expect_settings(normalizer, {{"strip_accents", is_uncased}}, file.origin);
  if (!config.empty()) {
    expect_settings(config,
                    {{"strip_accents", is_uncased},
                     {"tokenize_chinese_chars", true},
                     {"do_basic_tokenize", true},
                     {"word_tokenizer_type", "basic"},
                     {"cls_token", "[CLS]"},
                     {"sep_token", "[SEP]"},
                     {"mask_token", "[MASK]"},
                     {"unk_token", "[UNK]"}},
                    model.at("tokenizer_config.json").origin);
  }
  for (const char* const name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (!model.has(name)) continue;
    for (const char* const key :
         {"added_tokens_decoder", "additional_special_tokens", "extra_special_tokens"}) {
      expect_no_added(member(model.json(name), key), model.at(name).origin);
    }
  }
  const json added = model.json("added_tokens.json");
  for (const auto& [token, id] : added.items()) {
    expect_no_added(token, model.at("added_tokens.json").origin);
  }
  return {std::move(tokens), is_uncased};
}

}  // namespace tactus::detail
