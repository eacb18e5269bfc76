#pragma once

#include <optional>

#include "tactus/data/text_options.h"
#include "text/chats/chat_record.h"

namespace tactus::detail {

/// A better and a worse answer, whichever of the usual layouts their record has.
struct PreferenceRecord {
  /// A bad record is an InputError, without its place.
  static PreferenceRecord read(nlohmann::ordered_json record,
                               std::optional<PreferenceStrings> strings = {});

  /// Each has the whole chat, of which the first `prompt_size` messages are the same in both. Where
  /// they are plain, each is a prompt and an answer, and the prompt may be empty.
  ChatRecord chosen, rejected;
  /// The strings are to be joined without a template, as TRL joins them.
  bool is_text = false;
  std::optional<double> margin;

  /// Whether both begin their answers after the same prompt.
  bool has_one_prompt() const;
  bool has_blank_answer() const;
};

/// What is said in both sides of a row.
std::vector<std::string> texts_of_preference(const Row& row);

}  // namespace tactus::detail
