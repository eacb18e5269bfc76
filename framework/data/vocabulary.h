#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// A WordPiece vocabulary is its tokens in the order of their ids.
namespace tactus::detail {

/// In the order of the members of SpecialTokens.
inline constexpr std::array<std::string_view, 5> kSpecialTokenNames = {"[PAD]", "[UNK]", "[CLS]",
                                                                       "[SEP]", "[MASK]"};
/// Marks a piece that continues a word.
inline constexpr std::string_view kContinuation = "##";
/// A word of more characters than this becomes [UNK].
inline constexpr std::int64_t kLongestWord = 100;

/// Reads a vocab.txt, one token on each line.
std::vector<std::string> read_vocabulary(const std::filesystem::path& file);

/// Whether the vocabulary is for lowercased text: what the tokenizer_config.json beside `file`
/// says, or else whether no token has a capital.
bool is_uncased(const std::filesystem::path& file, const std::vector<std::string>& vocabulary);

/// Learns a vocabulary of at most `size` tokens from text files: their characters, then the pair
/// of pieces that is most frequent, again and again. The same text always gives the same result.
std::vector<std::string> train_vocabulary(const std::vector<std::filesystem::path>& files,
                                          std::int64_t size, bool lowercase);

}  // namespace tactus::detail
