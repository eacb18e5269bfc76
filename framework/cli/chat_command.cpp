#include <algorithm>
#include <format>
#include <iostream>

#include "cli/commands.h"
#include "cli/input/keyboard.h"
#include "cli/output/completion_json.h"
#include "core/json.h"
#include "core/utf8.h"
#include "recipe/model_choice.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text_models/conversation.h"
#include "text_models/prompt_encoder.h"

namespace tactus::detail {
namespace {

// An answer should end by itself, so the usual limit for a continuation would be too low.
constexpr std::int64_t kLongestAnswer = 1024;

// An InputError if the model writes no text.
const TextGenerator& generator_in(const Model& model) {
  const PromptEncoder encoder(model, /*as_chat=*/false);
  return encoder.generator();
}

class Chat {
 public:
  Chat(Trainer& trainer, const GenerateRequest& request)
      : trainer_(trainer),
        prints_json_(request.json),
        options_(request.options),
        generator_(generator_in(trainer.state().model())),
        session_(generator_.start_session()),
        conversation_(*trainer.state().model().tokenizer(), request.system) {
    // What the model refuses should be so before anything is typed.
    std::ignore = PromptEncoder(trainer.state().model(), true, request.system);
    options_.max_new_tokens = options_.max_new_tokens.value_or(kLongestAnswer);
    std::ignore = generator_.generate({}, options_, nullptr);
  }

  void clear() { conversation_.forget(conversation_.exchanges()); }

  /// The oldest exchanges are forgotten until there is room for an answer. An InputError if the
  /// message alone is too long.
  Prompt prompt_for(const std::string& message) {
    check_utf8(message);
    const std::int64_t context = generator_.context_length();
    const std::int64_t most = context - std::min(options_.max_new_tokens.value_or(0), context / 4);
    std::vector<TokenId> ids = conversation_.prompt_for(message);
    std::size_t skipped = 0;
    while (std::ssize(ids) > most && skipped < conversation_.exchanges()) {
      ids = conversation_.prompt_for(message, ++skipped);
    }
    generator_.check_prompt(ids);
    if (skipped > 0) {
      log::warning(
          "the conversation fills the model's {} tokens, so it forgets the oldest {} of {} "
          "exchanges",
          context, skipped, conversation_.exchanges());
      conversation_.forget(skipped);
    }
    return {std::move(ids), answers_++};
  }

  void answer(const std::string& message, const Prompt& prompt) {
    const Completion completion = write(prompt);
    conversation_.add(message, completion.text);
    if (prints_json_) {
      nlohmann::json line = completion_json(completion);
      line["prompt_tokens"] = prompt.ids.size();
      line["cached_tokens"] = completion.cached_tokens;
      std::cout << json_line(line);
    }
    std::cout << '\n' << std::flush;
    if (completion.ending == Completion::Ending::FullContext) {
      log::warning("the answer ends early, since it fills the model's context");
    } else if (completion.ending == Completion::Ending::MaxNewTokens) {
      log::warning("the answer ends after {} tokens; --max-new-tokens allows more",
                   completion.ids.size());
    }
  }

 private:
  // Prints the text as it grows. Ctrl-C leaves it unfinished.
  Completion write(const Prompt& prompt) {
    struct Abandoned : std::exception {};
    const InterruptWatch watch;
    Completion so_far;
    const auto show = [&](std::span<const Completion> completions) {
      if (!prints_json_) std::cout << completions[0].text.substr(so_far.text.size()) << std::flush;
      so_far = completions[0];
      if (InterruptWatch::take() || !std::cout) throw Abandoned();
    };
    trainer_.infer([&](Model& /*model*/) {
      try {
        so_far = session_({&prompt, 1}, options_, show).at(0);
      } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): what was shown is the answer
      }
    });
    return so_far;
  }

  Trainer& trainer_;
  bool prints_json_;
  GenerationOptions options_;
  const TextGenerator& generator_;
  TextGenerator::Session session_;
  Conversation conversation_;
  std::int64_t answers_ = 0;
};

void converse(Chat& chat) {
  if (is_typed()) {
    log::info(
        "Ctrl-C ends an answer and Ctrl-D or /exit the conversation. /clear begins a new one.");
  }
  for (std::int64_t number = 1; std::cout; ++number) {
    const std::optional<std::string> message = read_message();
    if (!message || *message == "/exit" || *message == "/quit") return;
    if (*message == "/clear") {
      chat.clear();
      continue;
    }
    Prompt prompt;
    try {
      prompt = chat.prompt_for(*message);
    } catch (const InputError& error) {
      if (!is_typed()) {
        throw InputError(std::format("standard input, message {}: {}", number, error.what()));
      }
      log::warning("that message is left out: {}", error.what());
      continue;
    }
    chat.answer(*message, prompt);
  }
}

}  // namespace

void chat_command(const RecipeSource& source, const GenerateRequest& request,
                  const Registry& registry) {
  std::ignore = validated(request.options);
  if (request.system) check_utf8(*request.system);
  const ChosenModel chosen = choose_model(source, {.checkpoint = request.checkpoint}, registry);
  const Recipe recipe = read_chosen(chosen, registry);
  Trainer trainer(assemble_chosen(chosen, recipe, {.asked = request.precision, .generates = true}));
  if (trainer.state().rank() > 0) return;

  Chat chat(trainer, request);
  converse(chat);
  trainer.close();
}

}  // namespace tactus::detail
