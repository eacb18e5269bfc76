#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "text/readers/rows.h"

// The keys of a chat's record that Tactus, transformers, TRL, LLaMA-Factory or axolotl act on. Any
// other, such as an id, changes nothing. Of several spellings, the first that a record has counts.
namespace tactus::detail {

namespace chat_keys {

inline constexpr std::array kMessages = {"messages", "conversations", "conversation"};
inline constexpr std::array kPrompt = {"prompt", "instruction", "input"};
inline constexpr std::array kCompletion = {"completion", "output", "response"};
inline constexpr std::array kTools = {"tools", "functions"};
inline constexpr std::array kOthers = {
    "system",          "system_prompt", "context", "history", "chat_template_kwargs",
    "enable_thinking", "documents",     "weight"};
/// False marks a bad example.
inline constexpr std::array kVerdicts = {"label", "kto_tag", "desirable", "is_desirable"};
inline constexpr std::array kPreferred = {"chosen", "chosen_response", "preferred_output"};
inline constexpr std::array kRejected = {"rejected", "rejected_response", "rejected_messages",
                                         "non_preferred_output"};
/// A preference's `margin`, and what TRL makes of one.
inline constexpr const char* kMargin = "margin";
inline constexpr std::array kPrepared = {
    "prompt_ids",         "chosen_ids",       "rejected_ids",      "chosen_input_ids",
    "rejected_input_ids", "ref_chosen_logps", "ref_rejected_logps"};
inline constexpr std::array kMedia = {"image", "images", "video", "videos", "audio", "audios"};
/// Other trainers take these for the tokens, or for which of them or of the steps to learn.
inline constexpr std::array kMasks = {"input_ids", "labels", "completion_mask", "assistant_masks",
                                      "completions"};

/// As a preference's `prompt`, it says that none of the other columns is one.
inline constexpr std::string_view kNoPrompt = "none";

/// All of them, and the columns that are named.
std::vector<std::string> all(const ChatColumns& named);

}  // namespace chat_keys

/// A preference's prompt may be in any column, unless that is named.
bool reads_every_column(const RowSpec& spec);

/// Gives the named columns of a file's records their usual keys.
class ChatRenamer {
 public:
  explicit ChatRenamer(const RowSpec& spec)
      : columns_(spec.chat), has_preferences_(spec.format == FileFormat::Preferences) {}

  /// Makes the record the row's text, without the keys that would be read in place of those.
  void fill(Row& row, nlohmann::ordered_json record);
  /// Some records may have no system prompt, but a column that none has is a mistake.
  void finish(const std::string& file) const;

 private:
  bool has_no_prompt() const { return has_preferences_ && columns_.prompt == chat_keys::kNoPrompt; }
  void rename(nlohmann::ordered_json& record);

  const ChatColumns& columns_;
  bool has_preferences_;
  bool has_system_ = false;
};

}  // namespace tactus::detail
