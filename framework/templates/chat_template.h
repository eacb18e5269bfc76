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
#include "tactus/templates/limits.h"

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

  /// From a tokenizer's files: chat_template.jinja, or else `chat_template` of
  /// tokenizer_config.json. Empty if there is neither.
  static std::optional<ChatTemplate> of(const FileMap& files);

  /// `name` begins each message about the template.
  ChatTemplate(std::string name, std::string_view source, SpecialTokens tokens = {},
               const jinja::Limits& limits = {});

  /// The text for the model to continue with an answer.
  std::string prompt(const nlohmann::ordered_json& messages,
                     const nlohmann::ordered_json& tools = {}) const;
  /// A finished chat, to train on.
  RenderedChat render(const nlohmann::ordered_json& messages,
                      const nlohmann::ordered_json& tools = {}) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace tactus::detail
