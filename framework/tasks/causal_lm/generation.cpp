// CausalLM as a TextGenerator and a TextPredictor.
#include <ATen/ATen.h>

#include <algorithm>
#include <format>

#include "core/printable.h"
#include "tactus/core/errors.h"
#include "tactus/nn/key_value_cache.h"
#include "tactus/tasks/causal_lm.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/causal_lm/text_stream.h"
#include "tasks/common/collation.h"
#include "tasks/common/likeliest_tokens.h"
#include "text/tokenizers/spelt_frame.h"

namespace tactus::tasks {
namespace {

// One prompt on its way to a completion.
class Writer {
 public:
  Writer(const Prompt& prompt, Completion& completion, const Tokenizer& tokenizer,
         const Decoding& decoding, RandomKey key, std::int64_t context)
      : completion_(&completion),
        decoding_(&decoding),
        stream_(tokenizer, prompt.ids),
        key_(key[prompt.number]),
        seen_(prompt.ids),
        most_(decoding.most_after(std::ssize(prompt.ids))),
        room_(context - std::ssize(prompt.ids)) {}

  void add_edits(LogitEdits& edits, std::int64_t row) const {
    decoding_->add_edits(edits, row, seen_, std::ssize(seen_) - std::ssize(completion_->ids));
  }
  RandomKey next_key() const { return key_[completion_->ids.size()]; }

  /// Adds a token, and returns whether another is to follow.
  bool write(TokenId id) {
    using enum Completion::Ending;
    auto& [ids, text, ending] = *completion_;
    ids.push_back(id);
    seen_.push_back(id);
    if (std::ssize(ids) > room_) ending = FullContext;
    if (std::ssize(ids) == most_) ending = MaxNewTokens;
    if (decoding_->stop_tokens.contains(id)) {
      ending = StopToken;
    } else if (add_text(id)) {
      ending = StopString;
    }
    if (ending != NotYet) text += stream_.finish();
    return ending == NotYet;
  }

 private:
  /// Returns whether that completes a stop string.
  bool add_text(TokenId id) {
    std::string& text = completion_->text;
    const std::size_t before = text.size();
    text += stream_.add(id);
    return std::ranges::any_of(decoding_->stop_strings, [&](const std::string& stop) {
      return text.find(stop, before - std::min(before, stop.size())) != std::string::npos;
    });
  }

  Completion* completion_;
  const Decoding* decoding_;
  TextStream stream_;
  RandomKey key_;
  /// The prompt, and what has been written.
  std::vector<TokenId> seen_;
  std::int64_t most_;
  /// How many more tokens the model can be shown.
  std::int64_t room_;
};

std::vector<TokenId> choose_tokens(const at::Tensor& logits, const std::vector<Writer>& writers,
                                   const Sampling& sampling) {
  LogitEdits edits{.words = logits.size(1)};
  std::vector<RandomKey> keys;
  for (const Writer& writer : writers) {
    writer.add_edits(edits, std::ssize(keys));
    keys.push_back(writer.next_key());
  }
  edits.apply(logits);
  return sample_tokens(logits, sampling, keys);
}

Batch batch_of_ids(const std::vector<Sample>& samples) {
  return detail::batch_of(std::vector<SampleView>(samples.begin(), samples.end()));
}

}  // namespace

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

at::Tensor CausalLM::next_logits(Batch batch, nn::KeyValueCache& cache) const {
  batch.host_copy = std::make_shared<Batch>(batch);
  batch.per_token["input_ids"] = on_device(batch.at("input_ids"));
  const at::Tensor features = head_.features(backbone().extend(batch, cache));
  // A vocabulary may be padded with rows that are no token.
  return head_.logits(features).narrow(1, 0, tokenizer()->size()).to(at::kFloat).contiguous();
}

std::vector<Completion> CausalLM::generate(std::span<const Prompt> prompts,
                                           const GenerationOptions& options,
                                           const Listener& listener) const {
  const Decoding decoding = generation_->decoding(validated(options));
  std::vector<Completion> completions(prompts.size());
  std::vector<Writer> writers;
  std::vector<Sample> unseen;
  for (const Prompt& prompt : prompts) {
    check_prompt(prompt.ids);
    writers.emplace_back(prompt, completions[writers.size()], *tokenizer(), decoding,
                         RandomKey(options.seed), family().longest_sample());
    unseen.push_back({{.ids = prompt.ids}});
  }

  nn::KeyValueCache cache;
  while (!writers.empty()) {
    const at::Tensor logits = next_logits(batch_of_ids(std::exchange(unseen, {})), cache);
    const std::vector<TokenId> ids = choose_tokens(logits, writers, decoding.sampling);
    std::vector<std::int64_t> going_on;
    std::vector<Writer> unfinished;
    for (std::int64_t row = 0; row < std::ssize(writers); ++row) {
      if (!writers[row].write(ids[row])) continue;
      going_on.push_back(row);
      unfinished.push_back(std::move(writers[row]));
      unseen.push_back({{.ids = {ids[row]}}});
    }
    if (unfinished.size() < writers.size()) cache.keep_only(going_on);
    writers = std::move(unfinished);
    if (listener) listener(completions);
  }
  return completions;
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
