#pragma once

#include "tactus/data/sample.h"
#include "text/templates/chat_template.h"

namespace tactus::detail {

/// The text's ids, each with a tag: its own id if it reaches into an answer, and otherwise
/// kNoLabel.
Sample tag_answers(const RenderedChat& chat, const Tokenizer& tokenizer);

}  // namespace tactus::detail
