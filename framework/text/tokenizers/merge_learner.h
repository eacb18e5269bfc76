#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <queue>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tactus::detail {

/// Grows a vocabulary by joining the most frequent pair of neighbouring pieces, again and again.
/// The same calls always give the same result.
class MergeLearner {
 public:
  using Pair = std::pair<std::size_t, std::size_t>;

  /// The later pieces of a word begin with a mark of `continuation_size` bytes, which joining
  /// drops.
  explicit MergeLearner(std::size_t continuation_size) : continuation_size_(continuation_size) {}

  /// Returns its id.
  std::size_t add_token(const std::string& token);
  /// A word with a piece that is no token is left out.
  void add_word(const std::vector<std::string>& pieces, std::int64_t count);
  /// It stops early once no pair occurs twice. Returns the ids of the pairs that it joined.
  std::vector<Pair> merge_until(std::int64_t size);

  const std::vector<std::string>& tokens() const { return tokens_; }

 private:
  struct Word {
    std::vector<std::size_t> pieces;
    std::int64_t count;
  };

  void count_pairs(std::size_t index, int sign);
  void merge(Pair pair);

  std::size_t continuation_size_;
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, std::size_t> ids_;
  std::vector<Word> words_;
  boost::unordered_flat_map<Pair, std::int64_t> counts_;
  boost::unordered_flat_map<Pair, std::set<std::size_t>> words_with_;
  /// An entry is stale once its pair's count has changed.
  std::priority_queue<std::pair<std::int64_t, Pair>> queue_;
  boost::unordered_flat_set<Pair> changed_;
};

}  // namespace tactus::detail
