// A first text is some whole sentences. The second, whether it follows or is from another document,
// begins at a sentence and runs until the sample is full or the document ends, so that its form
// gives nothing away.
#include "text/samples/sentence_pairs.h"

#include <algorithm>
#include <ranges>

#include "tactus/core/errors.h"
#include "tactus/core/random.h"

namespace tactus::detail {
namespace {

class Documents {
 public:
  explicit Documents(const TokenStore& sentences) : sentences_(sentences) {
    if (sentences.size() > 0 && document_of(0) == document_of(sentences.size() - 1)) {
      throw InputError(
          "next-sentence prediction needs at least two documents; in text, a blank line ends one");
    }
  }

  /// Appends sentences of one document from `next` on, up to `room` tokens. Returns the first
  /// sentence that it has not taken whole.
  std::int64_t take(std::int64_t next, std::size_t room, std::vector<TokenId>& ids) const {
    const double document = document_of(next);
    for (; next < sentences_.size() && document_of(next) == document; ++next) {
      const std::span<const TokenId> sentence = sentences_.at(next).ids;
      const std::size_t count = std::min(sentence.size(), room - ids.size());
      std::ranges::copy(sentence.first(count), std::back_inserter(ids));
      if (count < sentence.size()) break;
    }
    return next;
  }

  /// A sentence of any other document.
  std::int64_t random_sentence_outside(std::int64_t sentence, RandomKey key) const {
    const auto own = std::ranges::equal_range(
        std::views::iota(std::int64_t{0}, sentences_.size()), document_of(sentence), {},
        [this](std::int64_t each) { return document_of(each); });
    const auto own_count = static_cast<std::int64_t>(own.size());
    const std::int64_t pick = key.below(sentences_.size() - own_count);
    return pick < own.front() ? pick : pick + own_count;
  }

 private:
  double document_of(std::int64_t sentence) const { return sentences_.at(sentence).label; }

  const TokenStore& sentences_;
};

}  // namespace

std::int64_t write_sentence_pairs(const TokenStore& sentences, std::int64_t max_length,
                                  const Frame& frame, TokenStoreWriter& out) {
  const Documents documents(sentences);
  const std::size_t room = max_length - frame.size(2);
  std::vector<TokenId> first;
  std::vector<TokenId> second;
  std::int64_t true_pairs = 0;
  for (std::int64_t next = 0; next < sentences.size();) {
    const RandomKey key = RandomKey(0)[next];
    const SampleOrigin origin = sentences.origin(next);
    first.clear();
    second.clear();
    const std::int64_t fitting = documents.take(next, room, first) - next;
    const std::int64_t in_first = fitting > 1 ? 1 + key[0].below(fitting - 1) : 1;
    std::int64_t length = 0;
    for (const std::int64_t end = next + in_first; next < end; ++next) {
      length += sentences.tokens_in(next);
    }
    first.resize(length);

    // Sentences that a random text displaces begin the next sample.
    const bool follows = fitting > 1 && key[1].uniform() < 0.5;
    const std::int64_t after =
        documents.take(follows ? next : documents.random_sentence_outside(next - 1, key[2]),
                       room - first.size(), second);
    if (follows) next = after;
    Sample sample = Sample::framed(frame, first, second);
    sample.label = follows ? 0 : 1;
    true_pairs += follows ? 1 : 0;
    out.add(sample, origin);
  }
  return true_pairs;
}

}  // namespace tactus::detail
