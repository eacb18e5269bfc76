#include "text/tokenizers/merge_learner.h"

namespace tactus::detail {

std::size_t MergeLearner::add_token(const std::string& token) {
  const auto [entry, added] = ids_.try_emplace(token, tokens_.size());
  if (added) tokens_.push_back(token);
  return entry->second;
}

void MergeLearner::add_word(const std::vector<std::string>& pieces, std::int64_t count) {
  Word word{.count = count};
  for (const std::string& piece : pieces) {
    if (!ids_.contains(piece)) return;
    word.pieces.push_back(ids_[piece]);
  }
  words_.push_back(std::move(word));
  count_pairs(words_.size() - 1, +1);
}

std::vector<MergeLearner::Pair> MergeLearner::merge_until(std::int64_t size) {
  std::vector<Pair> merges;
  while (std::ssize(tokens_) < size) {
    for (const Pair& pair : std::exchange(changed_, {})) queue_.emplace(counts_[pair], pair);
    while (!queue_.empty() && queue_.top().first != counts_[queue_.top().second]) queue_.pop();
    if (queue_.empty() || queue_.top().first < 2) break;
    merge(merges.emplace_back(queue_.top().second));
  }
  return merges;
}

void MergeLearner::count_pairs(std::size_t index, int sign) {
  const Word& word = words_[index];
  for (std::size_t i = 1; i < word.pieces.size(); ++i) {
    const Pair pair(word.pieces[i - 1], word.pieces[i]);
    counts_[pair] += sign * word.count;
    changed_.insert(pair);
    if (sign > 0) words_with_[pair].insert(index);
  }
}

void MergeLearner::merge(Pair pair) {
  const std::size_t merged =
      add_token(tokens_[pair.first] + tokens_[pair.second].substr(continuation_size_));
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

}  // namespace tactus::detail
