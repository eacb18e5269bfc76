#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tactus/rewards/reward.h"

// The parts of what was written, and of what is expected, that scorers compare.
namespace tactus::detail {

/// What follows any reasoning within <think> tags, trimmed. Reasoning that never ends leaves none.
std::string_view without_reasoning(std::string_view text);

/// What follows "####" on the last line, as in GSM8K.
std::optional<std::string_view> marked_result(std::string_view text);

/// Each right answer as text, without its reasoning. A list has several. An InputError if the
/// question has none.
std::vector<std::string> expected_texts(const Question& question);
/// The same, each cut down to its marked result if it has one.
std::vector<std::string> expected_results(const Question& question);

}  // namespace tactus::detail
