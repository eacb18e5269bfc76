#pragma once

#include <nlohmann/json.hpp>

#include "tactus/readers/rows.h"

namespace tactus::detail {

/// A row of chat data, whose shape has been checked.
struct ChatRecord {
  /// From a row of FileFormat::Chat, or from a text, which is one user turn. A bad one is an
  /// InputError, without the row's place.
  explicit ChatRecord(const Row& row);

  /// A `prompt` and a `completion` are joined here, and a string of those has become a message.
  nlohmann::ordered_json messages = nlohmann::ordered_json::array();
  /// Null if it has none.
  nlohmann::ordered_json tools;
  /// How many of the messages are its `prompt`, whose answers are not to be learnt.
  std::size_t prompt_size = 0;
  /// It was given as strings, which can also be joined without a template.
  bool is_plain = false;
};

/// What is said in a row's messages.
std::vector<std::string> texts_of_chat(const Row& row);

}  // namespace tactus::detail
