#pragma once

#include "scoring/answers/prompt_options.h"
#include "tactus/data/sample_origin.h"
#include "text/chats/chat_record.h"

namespace tactus::detail {

/// A row of prompts, in whichever layout it was written.
struct PromptRow {
  /// Its messages may end with the expected answer.
  ChatRecord chat;
  /// The expected answer if it has a column of its own, or null.
  nlohmann::ordered_json answer;
  nlohmann::ordered_json record;
  SampleOrigin origin;
  std::string place;
  /// Its prompt is one string, and so needs no chat template.
  bool is_text = false;
  /// That is a bare question, which a model without a template would not know to answer.
  bool is_question = false;
};

/// A bad row is an InputError with its file and line.
std::vector<PromptRow> read_prompt_rows(const std::vector<std::filesystem::path>& files,
                                        const PromptOptions& options);

/// The messages that lead up to one answer.
struct AskedTurn {
  ChatRecord prompt;
  /// The assistant's message, or null.
  nlohmann::ordered_json reply;
  /// As Question has it.
  nlohmann::ordered_json expected;
};

/// An InputError, without its place, if the row asks nothing.
std::vector<AskedTurn> turns_of(const PromptRow& row, PromptOptions::Turns turns);

}  // namespace tactus::detail
