#include "text/chats/preference_prompt.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/chats/chat_fields.h"
#include "text/readers/chat_columns.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

bool may_hold_prompt(const std::string& key, const ordered_json& value) {
  const std::string name = to_lower(trim(key));
  if (matches_any({"id", "*_id", "uuid", "*chosen*", "*rejected*"}, name)) return false;
  if (name != "context" && std::ranges::count(chat_keys::all({}), key) > 0) return false;
  if (value.is_array()) return !value.empty() && value[0].is_object();
  if (!value.is_string()) return false;
  // A table has its numbers as texts.
  const std::string_view text = trim(value.get_ref<const std::string&>());
  return !text.empty() && !parse_real(text);
}

bool is_name_of_prompt(const std::string& key) {
  return matches_any({"question", "query", "problem", "input_text", "prompt_text"},
                     to_lower(trim(key)));
}

}  // namespace

void lower_prompt_keys(ordered_json& record) {
  constexpr std::array kKeys = {"prompt", "instruction", "input",   "messages",     "conversations",
                                "system", "history",     "context", "system_prompt"};
  std::vector<std::string> odd;
  for (const auto& [key, value] : record.items()) {
    const std::string name = to_lower(key);
    if (!record.contains(name) && std::ranges::count(kKeys, name) > 0) odd.push_back(key);
  }
  for (const std::string& key : odd) {
    ordered_json value = std::move(record[key]);
    record.erase(key);
    record[to_lower(key)] = std::move(value);
  }
}

bool spells_dialogue(std::string_view text) {
  const std::string lowered = to_lower(trim(text));
  constexpr std::array kMarks = {
      "assistant:", "<|assistant|>", "<|im_start|>assistant",       "<start_of_turn>model",
      "[/inst]",    "### response:", "<|start_header_id|>assistant"};
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return lowered.find(mark, 1) != std::string::npos; });
}

void adopt_prompt_column(ordered_json& record) {
  std::vector<std::string> obvious;
  std::vector<std::string> possible;
  for (const auto& [key, value] : record.items()) {
    const bool is_obvious = is_name_of_prompt(key) && !says_nothing(value);
    if (is_obvious) obvious.push_back(key);
    if (is_obvious || may_hold_prompt(key, value)) possible.push_back(excerpt(key));
  }
  // A question would lose the context that it is about.
  if (obvious.size() == 1 && !record.contains("prompt") &&
      says_nothing(chat_field(record, "context"))) {
    record["prompt"] = ordered_json(record[obvious[0]]);
    return;
  }
  if (possible.empty()) return;
  throw InputError(std::format(
      R"(it has no "prompt", and {}{} may be one; rename that column, or name it in the data's )"
      R"(key `prompt`. If the answers are whole texts, set prompt = "{}")",
      possible.size() > 1 ? "any of " : "", brief_list(possible), chat_keys::kNoPrompt));
}

}  // namespace tactus::detail
