#include "scoring/answers/prompt_options.h"

#include "core/strings.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

void PromptOptions::declare(OptionSet& options) {
  options.add("files", files, "Files, folders or patterns, of JSON, CSV, TSV or Parquet.")
      .required()
      .check([this] { check_files_exist(files); });
  options.add("prompt", columns.prompt, "The column or field of the prompt: a text or messages.")
      .by_default("`prompt`, `instruction`, `question` or `problem`");
  options.add("messages", columns.messages, "That of a whole chat, whose last answer is expected.")
      .by_default("`messages` or `conversations`");
  options.add("answer", answer, "That of the expected answer, or of a list of right ones.")
      .by_default(
          "`answer`, `completion`, `output`, `response`, `solution`, `ground_truth` or `target`");
  options.add("system", columns.system, "That of the system prompt.").by_default("`system`");
  options.add("system_prompt", system_prompt, "The system prompt of each row that has none.");
  options.add("chat", chat, "Whether a prompt that is a text goes through the chat template.")
      .by_default("if the tokenizer has one, unless the model is tuned on plain text");
  options
      .add_choice("turns", turns, {"last", "calls", "all"},
                  "Which answers of a chat to ask for, each with what precedes it. `calls` are "
                  "those that call tools, or the last of a chat that has none.")
      .by_default("`calls` where calls are scored, and otherwise `last`");
  fewshot.declare(options);
  options.add("max_length", max_length, "The most tokens in a prompt. None is ever cut.")
      .at_least(1)
      .by_default("what leaves the model room to answer");
  options.review({"prompt", "messages"}, [this](Review& review) {
    if (columns.prompt && columns.messages) review.fail("prompt", "give either it or `messages`");
  });
}

void PromptOptions::follow(const TrainedInput& trained) {
  const auto choice = [&](const char* key) {
    const auto found = trained.choices.find(key);
    return found != trained.choices.end() ? std::optional(found->second) : std::nullopt;
  };
  if (!chat && choice("chat")) chat = choice("chat") == "true";
  if (!chat && !system_prompt &&
      matches_any({"text", "jsonl", "tar", "table", "parquet"}, trained.type)) {
    chat = false;
  }
  if (!system_prompt) system_prompt = choice("system_prompt");
  if (!columns.by_key().empty() || answer) return;
  // These rows may have the usual names instead.
  columns = trained.chat;
  columns.are_required = false;
  answer = columns.completion ? std::exchange(columns.completion, {}) : choice("answer");
}

}  // namespace tactus::detail
