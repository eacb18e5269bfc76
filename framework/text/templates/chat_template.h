#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tactus/core/maps.h"
#include "text/templates/limits.h"
#include "text/templates/template_files.h"

namespace tactus::detail {

struct RenderedChat {
  std::string text;
  /// The byte ranges [first, second) of what the assistant says, each with its end-of-turn marker.
  /// They are in order, and do not overlap.
  std::vector<std::pair<std::size_t, std::size_t>> answers;
};

/// A model's Jinja template, which turns messages into text as transformers does. It is parsed
/// once, is cheap to copy, and may be used by several threads at once. Every failure is an
/// InputError, with the line and column if the template has a place for it.
class ChatTemplate {
 public:
  /// Texts such as `bos_token`, by name.
  using SpecialTokens = std::map<std::string, std::string>;

  /// From a tokenizer's files: the template named "default", and for chats with tools any that is
  /// named "tool_use". Empty if they have no template.
  static std::optional<ChatTemplate> of(const FileMap& files);

  /// `name` begins each message about the template. `date` is as in "2025-03-01".
  ChatTemplate(std::string name, std::string_view source, SpecialTokens tokens = {},
               const jinja::Limits& limits = {}, const std::string& date = todays_date());

  /// The same, but with its default template also for chats with tools.
  ChatTemplate without_tool_use() const;
  /// Whether the template for such a chat has `{% generation %}` blocks.
  bool marks_answers(const nlohmann::ordered_json& tools) const;

  // `arguments` is an object of further variables, such as `enable_thinking`.

  /// The text for the model to continue with an answer.
  std::string prompt(const nlohmann::ordered_json& messages,
                     const nlohmann::ordered_json& tools = {},
                     const nlohmann::ordered_json& arguments = {}) const;
  /// That of a finished chat.
  std::string text(const nlohmann::ordered_json& messages, const nlohmann::ordered_json& tools = {},
                   const nlohmann::ordered_json& arguments = {}) const;
  /// The same with its answers, to train on: those that `is_learnt` has true for, by message, or
  /// all if that is empty.
  RenderedChat render(const nlohmann::ordered_json& messages,
                      const nlohmann::ordered_json& tools = {},
                      const nlohmann::ordered_json& arguments = {},
                      const std::vector<bool>& is_learnt = {}) const;

 private:
  struct Parsed;
  class Rendering;

  const Parsed& chosen_for(const nlohmann::ordered_json& tools) const;

  std::shared_ptr<const Parsed> parsed_;
  std::shared_ptr<const Parsed> tool_use_;
  /// A "tool_use" template that cannot be read matters only to chats with tools.
  std::string tool_use_fault_;
};

}  // namespace tactus::detail
