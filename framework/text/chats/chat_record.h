#pragma once

#include <nlohmann/json.hpp>

#include "text/readers/rows.h"

namespace tactus::detail {

inline constexpr std::size_t kMostTurns = 10'000;

/// A chat in the layout of transformers, whichever of the usual ones its record has.
struct ChatRecord {
  /// The record of a row of FileFormat::Chat. A text is one user turn.
  static nlohmann::ordered_json json_of(const Row& row);
  /// A bad record is an InputError, without its place. For `is_verbatim`, see TextDatasetOptions.
  static ChatRecord read(const nlohmann::ordered_json& record, bool is_verbatim = false);

  /// One side of a preference, which is under `key`: a whole chat, or the answer to the prompt.
  static ChatRecord read_whole(const nlohmann::ordered_json& record, const char* key);
  static ChatRecord read_answered(const nlohmann::ordered_json& record, const char* key);

  /// The same with only its first messages.
  ChatRecord first(std::size_t count) const;

  /// A `prompt` and a `completion` are joined here, and a string of those has become a message.
  nlohmann::ordered_json messages = nlohmann::ordered_json::array();
  /// For each message.
  std::vector<bool> is_learnt;
  /// Null if it has none.
  nlohmann::ordered_json tools;
  /// Further variables for the template, or null.
  nlohmann::ordered_json arguments;
  /// How many of the messages come before its `completion`, or 0 if it has only `messages`.
  std::size_t prompt_size = 0;
  /// It is only two strings, which can also be joined without a template.
  bool is_plain = false;
};

/// Whether a string is the JSON of a list of messages, as a table's cell may be.
bool spells_messages(const std::string& text);

/// What is said in a row's messages.
std::vector<std::string> texts_of_chat(const Row& row, bool is_verbatim);

}  // namespace tactus::detail
