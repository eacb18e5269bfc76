#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

// Finding the prompt of a preference whose columns do not have the usual names.
namespace tactus::detail {

/// Gives keys such as "Prompt" and "SYSTEM" their usual spelling.
void lower_prompt_keys(nlohmann::ordered_json& record);

/// Whether a text has something said and then the assistant's turn, as those of HH-RLHF do.
bool spells_dialogue(std::string_view text);

/// For a record that has answers and no prompt. A column with an obvious name becomes its "prompt".
/// Any other that may be one is an InputError, without its place.
void adopt_prompt_column(nlohmann::ordered_json& record);

}  // namespace tactus::detail
