#pragma once

#include <string>
#include <vector>

#include "text/chats/chat_record.h"
#include "text/chats/ordered_parser.h"
#include "text/templates/chat_template.h"

namespace tactus::detail {

/// Which forms of contents, reasoning, tools and calls a template can write. Templates differ in
/// that, and say nothing of it, so it is found by rendering small chats.
class TemplateDialect {
 public:
  explicit TemplateDialect(const ChatTemplate& chat_template);

  /// Changes only what the template would otherwise drop or garble.
  void translate(ChatRecord& chat) const;

 private:
  void translate_reasoning(nlohmann::ordered_json& message) const;
  void translate_calls(nlohmann::ordered_json& message, OrderedParser& parser) const;

  std::vector<std::string> reasoning_keys_;
  /// It reads a content only as a list of parts.
  bool needs_parts_;
  /// A call's arguments.
  bool takes_text_;
  bool takes_object_;
  /// Not within {"type": "function", "function": ...}.
  bool takes_bare_tools_;
  bool takes_bare_calls_;
  /// As the content beside a call.
  bool takes_null_;
};

}  // namespace tactus::detail
