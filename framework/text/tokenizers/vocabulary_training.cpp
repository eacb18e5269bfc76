#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/strings.h"
#include "text/tokenizers/merge_learner.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/word_splitter.h"

namespace tactus::detail {
namespace {

// Sorted, so that nothing depends on the order of a hash table.
using Counts = std::map<std::string, std::int64_t>;

Counts count_words(const std::vector<std::string>& texts, bool lowercase) {
  std::unordered_map<std::string, std::int64_t> counts;
  const auto count_word = [&](std::string_view word) {
    if (std::ranges::count_if(word, starts_character) <= kLongestWord) ++counts[std::string(word)];
  };
  for (const std::string& text : texts) split_words(text, {lowercase}, count_word);
  return {counts.begin(), counts.end()};
}

// "cat" as "c", "##a", "##t".
std::vector<std::string> characters_of(std::string_view word) {
  std::vector<std::string> pieces;
  for (const char byte : word) {
    if (starts_character(byte)) pieces.emplace_back(pieces.empty() ? "" : kContinuation);
    pieces.back() += byte;
  }
  return pieces;
}

// The most frequent characters, as many as fit.
void add_alphabet(const Counts& words, std::int64_t size, MergeLearner& learner) {
  Counts counts;
  for (const auto& [text, count] : words) {
    for (const std::string& piece : characters_of(text)) counts[piece] += count;
  }
  std::vector<std::pair<std::string, std::int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  for (const auto& [piece, count] :
       ranked | std::views::take(size - std::ssize(learner.tokens()))) {
    learner.add_token(piece);
  }
}

}  // namespace

std::vector<std::string> train_vocabulary(const std::vector<std::string>& texts, std::int64_t size,
                                          bool lowercase) {
  const Counts words = count_words(texts, lowercase);
  MergeLearner learner(kContinuation.size());
  for (const std::string_view name : kSpecialTokenNames) learner.add_token(std::string(name));
  add_alphabet(words, size, learner);
  for (const auto& [text, count] : words) learner.add_word(characters_of(text), count);
  learner.merge_until(size);
  return learner.tokens();
}

}  // namespace tactus::detail
