#include "text/tokenizers/pipeline/bpe_model.h"
#include "text/tokenizers/pipeline/settings.h"
#include "text/tokenizers/pipeline/unigram_model.h"
#include "text/tokenizers/pipeline/wordpiece_model.h"

namespace tactus::detail {

using nlohmann::json;

std::string subword_model_type(const json& settings) {
  if (settings.contains("type") && settings["type"].is_string()) return type_in(settings);
  if (settings.contains("merges")) return "BPE";
  return settings.contains("vocab") && settings["vocab"].is_array() ? "Unigram" : "WordPiece";
}

std::vector<std::string> vocabulary_of(const json& settings) {
  const json& vocab = settings.at("vocab");
  if (vocab.empty() || vocab.is_array() != (subword_model_type(settings) == "Unigram")) {
    throw InputError("its vocab is empty, or of another type of model");
  }
  std::vector<std::string> tokens;
  if (vocab.is_array()) {
    for (const json& entry : vocab) tokens.push_back(entry.at(0).get<std::string>());
    return tokens;
  }
  for (const auto& [token, id] : vocab.items()) {
    // Some files leave gaps, as one does that was made from a vocab.txt with repeated lines.
    const bool is_plausible = id.is_number_unsigned() && id.get<std::size_t>() < 2 * vocab.size();
    if (is_plausible) tokens.resize(std::max(tokens.size(), id.get<std::size_t>() + 1));
    if (!is_plausible || !tokens[id.get<std::size_t>()].empty()) {
      throw InputError(
          std::format("the token {} cannot have the id {:.30}", excerpt(token), id.dump()));
    }
    tokens[id.get<std::size_t>()] = token;
  }
  return tokens;
}

std::unique_ptr<SubwordModel> make_subword_model(const json& settings,
                                                 const std::vector<std::string>& vocabulary) {
  // WordPiece's work on a word grows with the cube of its length.
  constexpr std::int64_t kLongestWordLimit = 1000;
  const std::string type = subword_model_type(settings);
  if (type == "BPE") return std::make_unique<BpeModel>(settings, vocabulary);
  if (type == "Unigram") return std::make_unique<UnigramModel>(settings, vocabulary);
  if (type != "WordPiece") fail_unsupported("type", type);
  const json& longest = settings.at("max_input_chars_per_word");
  if (!longest.is_number_unsigned() || longest > kLongestWordLimit) {
    fail_unsupported("max_input_chars_per_word", longest);
  }
  return std::make_unique<WordPieceModel>(
      vocabulary, TokenTable(vocabulary).at(settings.at("unk_token").get<std::string>()),
      settings.at("continuing_subword_prefix").get<std::string>(), longest.get<std::int64_t>());
}

}  // namespace tactus::detail
