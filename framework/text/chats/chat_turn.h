#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <string>

#include "text/chats/ordered_parser.h"

namespace tactus::detail {

/// The keys under which data and templates have an answer's reasoning.
inline constexpr std::array kReasoningKeys = {"reasoning_content", "reasoning", "thinking"};

/// One message of a chat, in the layout of transformers whatever it was written in.
struct ChatTurn {
  /// `name` begins the message of an InputError.
  ChatTurn(const nlohmann::ordered_json& given, OrderedParser& parser, const std::string& name);

  /// It has a `role`, and a `content` that is a string unless it has `tool_calls`. Keys that mean
  /// nothing here stay, for the template.
  nlohmann::ordered_json message;
  /// It is the assistant's, and its weight is not 0.
  bool is_learnt = false;
  /// It was a turn with a role of its own for calls, as in ShareGPT.
  bool is_only_call = false;
};

}  // namespace tactus::detail
