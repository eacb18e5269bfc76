#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "text/tokenizers/token_ranges.h"

namespace tactus::detail {

/// A question's answers, and where its context has one.
struct Answers {
  /// `field` is SQuAD's "answers", or null. A malformed one is an InputError.
  static Answers in(std::string_view context, const nlohmann::json& field);

  /// It has answers, and none has a place.
  bool are_lost() const { return !texts.empty() && !place; }

  /// All that count as right. None if the context does not answer the question.
  std::vector<std::string> texts;
  /// The bytes of the first that can be found.
  std::optional<TextRange> place;
  /// If that is not the first answer at its "answer_start", what the context has there instead.
  std::string discrepancy;
};

}  // namespace tactus::detail
