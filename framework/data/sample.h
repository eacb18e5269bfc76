#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// What a model learns to predict, besides the tokens themselves, and the tensor that holds it.
enum class Targets : std::uint8_t {
  None,
  NextSentence,  ///< "next_sentence_label" for each sample: 1 if its second text does not follow
  Class,         ///< "labels" for each sample
  Number,        ///< "labels" for each sample, in fp32
  Tags,          ///< "labels" for each token: a class at the first of each word, or kNoLabel
};

/// The label of a token that is not to be predicted.
inline constexpr std::int32_t kNoLabel = -100;

/// The tokens of one text or of a pair, with the start token and the separators.
template <class Numbers>
struct BasicSample {
  Numbers ids;
  /// One for each token, or none.
  Numbers tags;
  /// Where the second text begins, or 0. Batches then have "token_type_ids".
  std::int32_t second = 0;
  double label = 0;
};

using SampleView = BasicSample<std::span<const std::int32_t>>;

struct Sample : BasicSample<std::vector<std::int32_t>> {
  /// The start token, `first`, a separator, and for a pair `second` and another.
  static Sample of(const SpecialTokens& special, std::span<const TokenId> first);
  static Sample of(const SpecialTokens& special, std::span<const TokenId> first,
                   std::span<const TokenId> second);

  operator SampleView() const { return {ids, tags, second, label}; }
};

inline Sample Sample::of(const SpecialTokens& special, std::span<const TokenId> first) {
  Sample sample;
  sample.ids.reserve(first.size() + 2);
  sample.ids.push_back(special.start);
  sample.ids.insert(sample.ids.end(), first.begin(), first.end());
  sample.ids.push_back(special.separator);
  return sample;
}

inline Sample Sample::of(const SpecialTokens& special, std::span<const TokenId> first,
                         std::span<const TokenId> second) {
  Sample sample = of(special, first);
  sample.second = static_cast<std::int32_t>(sample.ids.size());
  sample.ids.insert(sample.ids.end(), second.begin(), second.end());
  sample.ids.push_back(special.separator);
  return sample;
}

/// How the classes of a dataset get their names, and with them their numbers.
struct LabelNames {
  /// If there are any, a label in the data is one of these or its number from 0.
  std::vector<std::string> given;
  /// A pretrained model's, which are kept if they cover the data.
  std::vector<std::string> pretrained;
  /// It has a head for those, so they also cover numbers that leave the highest of them out.
  bool has_trained_head = false;
};

}  // namespace tactus
