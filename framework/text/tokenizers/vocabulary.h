#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/core/model_description.h"
#include "text/tokenizers/added_tokens.h"

// A WordPiece vocabulary is its tokens in the order of their ids.
namespace tactus::detail {

/// In the order of the members of SpecialTokens.
inline constexpr std::array<std::string_view, 5> kSpecialTokenNames = {"[PAD]", "[UNK]", "[CLS]",
                                                                       "[SEP]", "[MASK]"};
/// Marks a piece that continues a word.
inline constexpr std::string_view kContinuation = "##";
/// A word of more characters than this becomes [UNK].
inline constexpr std::int64_t kLongestWord = 100;

struct Vocabulary {
  std::vector<std::string> tokens;
  /// It is for lowercased text.
  bool is_uncased;
  /// By default accents go when the text is lowered.
  std::optional<bool> strips_accents;
  bool splits_ideographs = true;
  /// Those that are not among `tokens` have the ids after them.
  std::vector<AddedToken> added;
};

/// A vocab.txt or a tokenizer.json, with the files beside it that belong to it.
ModelDescription describe_vocabulary(const std::filesystem::path& file);

/// Such as a tokenizer's, to be read again.
ModelDescription describe_files(const FileMap& files);

/// The lines of a vocab.txt.
std::vector<std::string> tokens_in_text(const ModelDescription::File& file);

/// The type in a recipe of the tokenizer that a model's files describe, if they have one.
std::optional<std::string> tokenizer_type_of(const ModelDescription& model);

/// From tokenizer.json, or else vocab.txt. The casing is as stated, or else whether no token has a
/// capital. A setting that WordPiece does not have is an InputError.
Vocabulary read_vocabulary(const ModelDescription& model);

/// The added tokens that a model's files list. An id that leaves a gap is an InputError.
std::vector<AddedToken> read_added_tokens(const ModelDescription& model,
                                          const nlohmann::json& in_tokenizer_json,
                                          const std::vector<std::string>& tokens);

/// Learns a vocabulary of at most `size` tokens: the characters of the texts, then the pair of
/// pieces that is most frequent, again and again. The same texts always give the same result.
std::vector<std::string> train_vocabulary(const std::vector<std::string>& texts, std::int64_t size,
                                          bool lowercase);

}  // namespace tactus::detail
