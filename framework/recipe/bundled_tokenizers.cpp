#include <algorithm>

#include "core/strings.h"
#include "recipe/data_components.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/tokenizers/iupac.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "tactus/tokenizers/sentencepiece.h"
#include "tactus/tokenizers/token_ids.h"
#include "tactus/tokenizers/wordpiece.h"
#include "text/chats/turn_markers.h"
#include "text/store/corpus.h"
#include "text/tokenizers/bpe_training.h"
#include "text/tokenizers/token_adding.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

WordPiece wordpiece_of(const WordPieceOptions& options, const TokenizerContext& context) {
  if (!options.vocab.empty()) return WordPiece::load(options.vocab, options.lowercase);
  if (tokenizer_type_of(context.pretrained) == "wordpiece") {
    Vocabulary vocabulary = read_vocabulary(context.pretrained);
    vocabulary.is_uncased = options.lowercase.value_or(vocabulary.is_uncased);
    return WordPiece(std::move(vocabulary));
  }
  const bool lowercase = options.lowercase.value_or(true);
  const std::string lines =
      learnt_from(context.corpus, context.samples,
                  std::format("wordpiece {} {}", options.vocab_size, lowercase),
                  [&](const std::vector<std::string>& texts) {
                    const std::vector<std::string> tokens =
                        train_vocabulary(texts, options.vocab_size, lowercase);
                    log::info("Learnt a vocabulary of {} tokens from the training text",
                              with_commas(std::ssize(tokens)));
                    return join(tokens, "\n");
                  });
  return {split(lines, '\n'), lowercase};
}

std::shared_ptr<Tokenizer> build_wordpiece(const WordPieceOptions& options,
                                           const TokenizerContext& context) {
  return std::make_shared<WordPiece>(
      wordpiece_of(options, context).with_tokens(options.added_tokens));
}

std::shared_ptr<Tokenizer> build_sentencepiece(const SentencePieceOptions& options,
                                               const TokenizerContext& context) {
  if (!options.model.empty()) {
    return std::make_shared<SentencePiece>(read_file(options.model), options.model);
  }
  // SentencePiece does not promise to learn the same again, so a run takes its own.
  const ModelDescription stored =
      context.pretrained.has("sentencepiece.model") ? context.pretrained : context.saved();
  if (stored.has("sentencepiece.model")) {
    const ModelDescription::File& file = stored.at("sentencepiece.model");
    return std::make_shared<SentencePiece>(file.contents, file.origin);
  }
  const std::string model = learnt_from(
      context.corpus, context.samples,
      std::format("sentencepiece {} {}", options.vocab_size, static_cast<int>(options.method)),
      [&](const std::vector<std::string>& texts) {
        log::info("Learning a SentencePiece model from the training text");
        return SentencePiece::learn(texts, options.method, options.vocab_size);
      });
  return std::make_shared<SentencePiece>(model, "the learnt model");
}

std::shared_ptr<Tokenizer> completed(const JsonTokenizer& given,
                                     const JsonTokenizerOptions& options) {
  JsonTokenizer tokenizer = with_tokens(given, options.added_tokens, {}, options.eos_token);
  if (!options.chat_template.empty()) {
    tokenizer = tokenizer.with_chat_template(options.chat_template);
    if (options.add_markers) tokenizer = with_tokens(tokenizer, {}, missing_markers(tokenizer), "");
  }
  return std::make_shared<JsonTokenizer>(std::move(tokenizer));
}

std::shared_ptr<Tokenizer> build_json_tokenizer(const JsonTokenizerOptions& options,
                                                const TokenizerContext& context) {
  if (!options.vocab.empty()) return completed(JsonTokenizer::load(options.vocab), options);
  if (context.pretrained.has("tokenizer.json")) {
    return completed(JsonTokenizer(context.pretrained), options);
  }
  throw InputError("the tokenizer needs a tokenizer.json; name one in tokenizer.vocab");
}

struct Bpe : Tokenizer {
  struct Options {
    JsonTokenizerOptions given;
    std::int64_t vocab_size = 8192;
    bool learns_spaces_of_words = true;
    std::optional<BpeWords> words;

    void declare(OptionSet& options) {
      given.declare(options);
      options
          .add("vocab_size", vocab_size,
               "The most tokens to learn from `data.train`, if there is no `vocab`.")
          .at_least(kSmallestBpeVocabulary)
          .at_most(1e6)
          .fixed()
          .formerly([this] { learns_spaces_of_words = false; });
      options
          .add_choice("words", words, {"gpt2", "qwen2"},
                      "Whose rule cuts a text into words, for a vocabulary that is learnt.")
          .by_default("`qwen2` for that family, and otherwise `gpt2`")
          .formerly([this] { words = BpeWords::Gpt2; })
          .fixed();
      options.review({"words"}, [this](Review& review) {
        const bool is_qwen2 = review.recipe().text_at("model.family") == "qwen2";
        words = words.value_or(is_qwen2 ? BpeWords::Qwen2 : BpeWords::Gpt2);
      });
    }
  };
};

std::shared_ptr<Tokenizer> build_bpe(const Bpe::Options& options, const TokenizerContext& context) {
  if (!options.given.vocab.empty() || tokenizer_type_of(context.pretrained) == "bpe") {
    return build_json_tokenizer(options.given, context);
  }
  const bool writes = context.samples.predicts_next_token;
  const BpeStyle style = writes ? BpeStyle::Gpt2 : BpeStyle::Roberta;
  const BpeWords words = options.words.value_or(BpeWords::Gpt2);
  const bool has_words =
      options.learns_spaces_of_words &&
      (context.samples.labels == LabelKind::WordClasses ||
       std::ranges::count(context.corpus, FileFormat::Conll, &TextDatasetOptions::format) > 0);
  std::string learnt =
      learnt_from(context.corpus, context.samples,
                  std::format("bpe {}{}{}{}", options.vocab_size, writes ? " unframed" : "",
                              has_words ? " words" : "", words == BpeWords::Qwen2 ? " qwen2" : ""),
                  [&](std::vector<std::string> texts) {
                    log::info("Learning a byte-level BPE vocabulary from the training text");
                    // A word that comes by itself is encoded with a space before it.
                    for (std::string& text : texts) {
                      if (has_words && !text.starts_with(' ')) text.insert(0, " ");
                    }
                    return train_bpe(texts, options.vocab_size, style, words);
                  });
  return completed(JsonTokenizer(describe_learnt_bpe(std::move(learnt), style)), options.given);
}

}  // namespace

void add_tokenizers(Catalog<Tokenizer, TokenizerBlueprint>& tokenizers) {
  tokenizers.add<WordPiece>("wordpiece", "BERT's tokenizer, with the same ids as Hugging Face's.",
                            build_wordpiece);
  tokenizers.add<SentencePiece>("sentencepiece", "A unigram or BPE model of SentencePiece.",
                                build_sentencepiece);
  tokenizers.add<Iupac>("iupac", "A token for each residue of a protein, with TAPE's ids.");
  tokenizers.add<TokenIds>("ids", "For data that is already tokenized.",
                           [](TokenIdsOptions options, const TokenizerContext& context) {
                             options.complete_from(context.pretrained);
                             return std::make_shared<TokenIds>(options);
                           });
  tokenizers.add<Bpe>("bpe",
                      "Byte-level BPE, as in GPT-2 and RoBERTa: from a tokenizer.json, or learnt.",
                      build_bpe);
  tokenizers.add<JsonTokenizer>("huggingface", "Whatever a tokenizer.json describes.",
                                build_json_tokenizer);
  tokenizers.set_default("wordpiece");
}

}  // namespace tactus::detail
