#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/chats/chat_record.h"
#include "text/templates/chat_template.h"

namespace tactus::detail {

struct DroppedPart {
  /// For messages, as in "the reasoning of message 2".
  std::string name;
  /// The message, if this is a part to be learnt and not one that leads up to those.
  std::optional<std::size_t> answer;
};

/// What the template leaves out of the answers to be learnt, and of all that comes before them.
/// It may drop the reasoning of other answers.
///
/// A template may trim, escape or reorder what it writes, and the same words may stand elsewhere in
/// the chat. So each part gets a number of its own, which is then looked for in the text.
std::vector<DroppedPart> dropped_parts(const ChatRecord& chat, const ChatTemplate& chat_template);

}  // namespace tactus::detail
