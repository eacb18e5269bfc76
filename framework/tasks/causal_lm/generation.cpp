// CausalLM as a TextGenerator and a TextPredictor.
#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "core/printable.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/causal_lm.h"
#include "tasks/causal_lm/continuous_batch.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/common/likeliest_tokens.h"
#include "text/tokenizers/spelt_frame.h"

namespace tactus::tasks {

std::vector<TokenId> CausalLM::encode_prompt(std::string_view text) const {
  std::vector<TokenId> ids = tokenizer()->frame().single.before;
  std::ranges::copy(detail::without_ends(tokenizer()->encode(text), {.before = ids}),
                    std::back_inserter(ids));
  // In training, a document begins after the end of another.
  if (ids.empty() && tokenizer()->end_of_text() != kNoToken) ids = {tokenizer()->end_of_text()};
  return ids;
}

void CausalLM::check_prompt(std::span<const TokenId> ids) const {
  if (ids.empty()) throw InputError("the prompt makes no token");
  if (std::ssize(ids) > family().longest_sample()) {
    throw InputError(std::format("the prompt makes {} tokens, and the model takes at most {}",
                                 ids.size(), family().longest_sample()));
  }
}

std::vector<Completion> CausalLM::generate(std::span<const Prompt> prompts,
                                           const GenerationOptions& options,
                                           const Listener& listener) const {
  return start_session()(prompts, options, listener);
}

TextGenerator::Session CausalLM::start_session() const {
  const auto extend = [this](Batch batch, nn::KeyValueCache& cache) {
    batch.host_copy = std::make_shared<Batch>(batch);
    batch.per_token["input_ids"] = on_device(batch.at("input_ids"));
    return backbone().extend(batch, cache);
  };
  const auto logits = [this](const at::Tensor& hidden) {
    const at::Tensor all = head_.logits(head_.features(hidden));
    // A vocabulary may be padded with rows that are no token.
    return all.narrow(1, 0, tokenizer()->size()).to(at::kFloat).contiguous();
  };
  return [this, logits, cache = std::make_shared<PrefixCache>(extend)](
             std::span<const Prompt> prompts, const GenerationOptions& options,
             const Listener& listener) {
    const Decoding decoding = generation_->decoding(validated(options));
    for (const Prompt& prompt : prompts) {
      check_prompt(prompt.ids);
      std::ignore = decoding.most_after(std::ssize(prompt.ids));
    }
    ContinuousBatch batch({logits, &*tokenizer(), context_length()}, *cache, prompts, decoding,
                          options);
    while (!batch.is_done()) {
      batch.step();
      if (listener) listener(batch.completions());
    }
    return std::move(batch.completions());
  };
}

TextPredictor::Input CausalLM::encode_input(const Texts& texts,
                                            std::optional<std::int64_t> /*max_length*/) const {
  if (texts.size() != 1 || !texts[0].is_string()) throw InputError("the model takes one text");
  Input input{texts, {{{.ids = encode_prompt(texts[0].get_ref<const std::string&>())}}}};
  check_prompt(input.samples[0].ids);
  return input;
}

Prediction CausalLM::interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const {
  const auto& text = input.texts.at(0).get_ref<const std::string&>();
  const Prediction next = likeliest_tokens(rows[0], *tokenizer(), top);
  return {std::format("{}\n  next: {}", detail::on_one_line(text), next.text),
          {{"text", text}, {"next", next.json}}};
}

}  // namespace tactus::tasks
