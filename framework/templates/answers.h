#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tactus/templates/arena.h"

namespace tactus::detail::jinja {

/// Renders some messages, with or without the generation prompt.
using Renderer = std::function<std::string(Value::Items messages, bool add_generation_prompt)>;

/// The bytes of each of the assistant's turns in `text`, which is `messages` rendered by a template
/// that does not mark them. It compares that text with the renderings of other chats, and fails if
/// they leave a turn's place in doubt.
std::vector<std::pair<std::size_t, std::size_t>> find_answers(Arena& arena, const Renderer& render,
                                                              Value::Items messages,
                                                              std::string_view text,
                                                              std::string_view eos_token);

}  // namespace tactus::detail::jinja
