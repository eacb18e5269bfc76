#include <algorithm>
#include <map>
#include <queue>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "tactus/core/strings.h"
#include "tactus/tokenizers/vocabulary.h"
#include "tactus/tokenizers/word_splitter.h"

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

class VocabularyTrainer {
 public:
  VocabularyTrainer(const Counts& words, std::int64_t size) : size_(size) {
    for (const std::string_view name : kSpecialTokenNames) id_of(std::string(name));
    add_alphabet(words);
    for (const auto& [text, count] : words) add_word(text, count);
  }

  std::vector<std::string> train() && {
    while (std::ssize(tokens_) < size_) {
      for (const Pair& pair : std::exchange(changed_, {})) queue_.emplace(counts_[pair], pair);
      while (!queue_.empty() && queue_.top().first != counts_[queue_.top().second]) queue_.pop();
      if (queue_.empty() || queue_.top().first < 2) break;
      merge(queue_.top().second);
    }
    return std::move(tokens_);
  }

 private:
  using Pair = std::pair<std::size_t, std::size_t>;

  struct Word {
    std::vector<std::size_t> pieces;
    std::int64_t count;
  };

  std::size_t id_of(const std::string& token) {
    const auto [entry, added] = ids_.try_emplace(token, tokens_.size());
    if (added) tokens_.push_back(token);
    return entry->second;
  }

  // The most frequent characters, as many as fit.
  void add_alphabet(const Counts& words) {
    Counts counts;
    for (const auto& [text, count] : words) {
      for (const std::string& piece : characters_of(text)) counts[piece] += count;
    }
    std::vector<std::pair<std::string, std::int64_t>> ranked(counts.begin(), counts.end());
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const auto& entry) { return entry.second; });
    for (const auto& [piece, count] : ranked | std::views::take(size_ - std::ssize(tokens_))) {
      id_of(piece);
    }
  }

  void add_word(const std::string& text, std::int64_t count) {
    Word word{.count = count};
    for (const std::string& piece : characters_of(text)) {
      if (!ids_.contains(piece)) return;
      word.pieces.push_back(ids_[piece]);
    }
    words_.push_back(std::move(word));
    count_pairs(words_.size() - 1, +1);
  }

  void count_pairs(std::size_t index, int sign) {
    const Word& word = words_[index];
    for (std::size_t i = 1; i < word.pieces.size(); ++i) {
      const Pair pair(word.pieces[i - 1], word.pieces[i]);
      counts_[pair] += sign * word.count;
      changed_.insert(pair);
      if (sign > 0) words_with_[pair].insert(index);
    }
  }

  void merge(Pair pair) {
    const std::size_t merged =
        id_of(tokens_[pair.first] + tokens_[pair.second].substr(kContinuation.size()));
    for (const std::size_t index : std::exchange(words_with_[pair], {})) {
      count_pairs(index, -1);
      std::vector<std::size_t>& pieces = words_[index].pieces;
      for (std::ptrdiff_t i = 1; i < std::ssize(pieces); ++i) {
        if (Pair(pieces[i - 1], pieces[i]) != pair) continue;
        pieces[i - 1] = merged;
        pieces.erase(pieces.begin() + i);
      }
      count_pairs(index, +1);
    }
  }

  std::int64_t size_;
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, std::size_t> ids_;
  std::vector<Word> words_;
  std::map<Pair, std::int64_t> counts_;
  std::map<Pair, std::set<std::size_t>> words_with_;
  // An entry of the queue is stale once its pair's count has changed.
  std::priority_queue<std::pair<std::int64_t, Pair>> queue_;
  std::set<Pair> changed_;
};

}  // namespace

std::vector<std::string> train_vocabulary(const std::vector<std::string>& texts, std::int64_t size,
                                          bool lowercase) {
  return VocabularyTrainer(count_words(texts, lowercase), size).train();
}

}  // namespace tactus::detail
