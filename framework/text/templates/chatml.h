#pragma once

#include <string_view>

namespace tactus::detail {

/// What `tokenizer.template` calls the bundled template.
inline constexpr std::string_view kChatMlName = "chatml";

/// The Jinja source of ChatML, with tools, their calls and results, documents and reasoning.
std::string_view chatml_template();

}  // namespace tactus::detail
