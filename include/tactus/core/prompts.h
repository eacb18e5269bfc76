#pragma once

#include <cstdint>
#include <string>

namespace tactus {

/// What a model of embeddings does to each text before it is tokenized, as in
/// sentence-transformers.
struct Prompts {
  /// Whether the text is a user's message in the chat template, with a string as its content or a
  /// list of parts. The prompt is then the system's message.
  enum class Message : std::uint8_t { None, Flat, Structured };

  /// What goes before a query, and before a match or a negative.
  std::string query, document;
  bool lowercases = false;
  Message message = Message::None;

  bool operator==(const Prompts&) const = default;
};

}  // namespace tactus
