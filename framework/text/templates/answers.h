#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/templates/arena.h"
#include "text/templates/interpreter.h"

namespace tactus::detail::jinja {

/// Finds the bytes of the answers in a rendered chat. It fails if a turn's place is in doubt.
struct AnswerSearch {
  using Ranges = std::vector<std::pair<std::size_t, std::size_t>>;

  /// For a template that does not mark them. It compares the text with that of other chats.
  Ranges by_comparison() const;
  /// For one with `{% generation %}` blocks.
  Ranges among_blocks() const;

  Arena& arena;
  /// Renders some messages, with or without the generation prompt.
  std::function<Output(Value::Items messages, bool add_generation_prompt)> render;
  Value::Items messages;
  /// Which answers to find, by message. Empty for all.
  const std::vector<bool>& is_learnt;
  /// Of `messages`.
  const Output& output;
  std::string_view eos_token;
};

}  // namespace tactus::detail::jinja
