#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// The bundled sample builders, of which a model chooses one by its constant `kTargets`, and the
/// tensors that each gives a batch besides the tokens.
enum class Targets : std::uint8_t {
  None,
  NextSentence,  ///< "next_sentence_label" for each sample: 1 if its second text does not follow
  Class,         ///< "labels" for each sample
  Number,        ///< "labels" for each sample, in fp32; with several numbers, a row of them
  Tags,          ///< "labels" for each token: a class at the first of each word, or kNoLabel
  NextToken,     ///< if not every token is to be predicted, "labels": its own id, or kNoLabel
  Classes,       ///< "labels" for each sample: a row in fp32, with 1 for each class that it has
  Texts,         ///< "text_index" for each token: 0 in a sample's query, 1 in its match, and so on
  Span,          ///< "start_positions" and "end_positions" of an answer, within each sample
};

/// The label of a token that is not to be predicted.
inline constexpr std::int32_t kNoLabel = -100;

/// The tokens of one text or of a pair, with the tokenizer's frame.
template <class Numbers, class Text = std::string>
struct BasicSample {
  Numbers ids;
  /// One for each token, or none.
  Numbers tags;
  /// Where the tokens of type 1 begin, or 0. Batches then have "token_type_ids".
  std::int32_t second = 0;
  double label = 0;
  /// JSON, for what does not fit above, such as several labels. It is usually empty.
  Text details;
};

/// A Sample that does not own its tokens.
using SampleView = BasicSample<std::span<const std::int32_t>, std::string_view>;

/// The tokens of one sample, with its labels.
struct Sample : BasicSample<std::vector<std::int32_t>> {
  /// One text or a pair, in a tokenizer's frame.
  static Sample framed(const Frame& frame, std::span<const TokenId> text);
  static Sample framed(const Frame& frame, std::span<const TokenId> first,
                       std::span<const TokenId> second);

  operator SampleView() const { return {ids, tags, second, label, details}; }
};

/// How the classes of a dataset get their names, and with them their numbers.
struct LabelNames {
  /// If there are any, a label in the data is one of these or its number from 0.
  std::vector<std::string> given;
  /// A pretrained model's, which are kept if they cover the data.
  std::vector<std::string> pretrained;
  /// It has a head for those, so they also cover numbers that leave the highest of them out.
  bool has_trained_head = false;
  /// A file's list of classes that has other names stands for those in their order.
  bool matches_by_order = false;
};

}  // namespace tactus
