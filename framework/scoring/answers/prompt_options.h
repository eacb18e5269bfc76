#pragma once

#include <filesystem>

#include "tactus/config/options.h"
#include "tactus/readers/row_spec.h"
#include "tactus/scoring/fewshot_options.h"
#include "text/samples/trained_input.h"

namespace tactus::detail {

/// The keys that the data types "prompts" and "answers" share.
struct PromptOptions {
  /// Which of a chat's answers are asked for.
  enum class Turns : std::uint8_t { Last, Calls, All };

  std::vector<std::filesystem::path> files;
  /// Its `completion` is never set, since an expected answer need be no message.
  ChatColumns columns;
  std::optional<std::string> answer;
  std::optional<std::string> system_prompt;
  std::optional<bool> chat;
  std::optional<Turns> turns;
  FewshotOptions fewshot;
  std::optional<std::int64_t> max_length;

  void declare(OptionSet& options);
  /// Sets what is unset, so that a model is asked as it was in training.
  void follow(const TrainedInput& trained);
};

}  // namespace tactus::detail
