#include "tactus/tokenizers/json_tokenizer.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

#include "core/json.h"
#include "core/strings.h"
#include "core/utf8.h"
#include "tactus/core/files.h"
#include "text/templates/template_files.h"
#include "text/tokenizers/bpe_training.h"
#include "text/tokenizers/pipeline/byte_level.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/settings.h"
#include "text/tokenizers/token_adding.h"
#include "text/tokenizers/tokenizer_config.h"
#include "text/tokenizers/tokenizer_keys.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus {
namespace {

using nlohmann::json;

// Whether some part of a stage, at any depth, has this setting.
bool has_setting(const json& stage, const char* key, const char* value) {
  if (stage.is_object() && stage.contains(key) && stage[key] == value) return true;
  return stage.is_structured() && std::ranges::any_of(stage, [&](const json& part) {
           return has_setting(part, key, value);
         });
}

// As for BERT, punctuation and each character of the CJK blocks begin a word of their own.
bool may_continue_word(unsigned char first_byte) {
  constexpr unsigned char kFirstCjkLead = 0xE3;
  constexpr unsigned char kLastCjkLead = 0xE9;
  if (first_byte < 0x80) return std::isalnum(first_byte) != 0;
  return first_byte < kFirstCjkLead || first_byte > kLastCjkLead;
}

// Makes one stage, and names the file and the stage in any error.
template <class Make>
auto read_stage(const json& stored, const char* stage, const std::string& origin,
                const Make& make) {
  const json absent;
  try {
    return make(stored.contains(stage) ? stored[stage] : absent);
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();
    throw InputError(
        std::format("{}: {}:{:.200}", origin, stage, cause.substr(cause.find(']') + 1)));
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}: {}", origin, stage, error.what()));
  }
}

}  // namespace

struct JsonTokenizer::Pipeline {
  explicit Pipeline(const detail::ModelDescription& model) {
    const std::string& origin = model.at("tokenizer.json").origin;
    json stored = model.json("tokenizer.json");
    if (!stored.contains("model")) {
      throw InputError(origin + ": it has no \"model\", so it is not a tokenizer.json");
    }
    const bool was_changed = detail::apply_tokenizer_config(model, stored);
    normalizer = read_stage(stored, "normalizer", origin, detail::make_normalizer);
    pre_tokenizer = read_stage(stored, "pre_tokenizer", origin, detail::make_pre_tokenizer);
    frame = read_stage(stored, "post_processor", origin, detail::make_frame);
    decoder = read_stage(stored, "decoder", origin, detail::make_decoder);
    pieces = read_stage(stored, "model", origin, detail::vocabulary_of);
    subwords = read_stage(stored, "model", origin, [&](const json& settings) {
      return detail::make_subword_model(settings, pieces);
    });
    detail::check_tokenizer_keys(model, stored);
    // Where the first word began before it was normalized is not known here.
    if (normalizer && has_setting(stored["pre_tokenizer"], "prepend_scheme", "first")) {
      throw InputError(origin + ": prepend_scheme \"first\" after a normalizer is not supported");
    }
    is_byte_level = has_setting(stored["pre_tokenizer"], "type", "ByteLevel");
    const json& subword_settings = stored["model"];
    falls_back_to_bytes =
        subword_settings.contains("byte_fallback") && subword_settings["byte_fallback"] == true;
    if (detail::subword_model_type(stored["model"]) == "WordPiece") {
      continuation = stored["model"]["continuing_subword_prefix"].get<std::string>();
    }
    add_tokens(detail::read_added_tokens(model, stored["added_tokens"], pieces));
    check_frame(origin);
    special = detail::special_tokens_of(model, tokens, is_special, frame);
    end_of_text = detail::end_of_text_of(model, tokens, is_special, frame);
    files = detail::files_with_special_tokens(model, tokens, special, end_of_text, frame);
    if (was_changed) files["tokenizer.json"] = detail::json_line(stored);
  }

  void add_tokens(const std::vector<detail::AddedToken>& added) {
    tokens = pieces;
    std::vector<detail::AddedToken> raw;
    std::vector<detail::AddedToken> normalized;
    for (const detail::AddedToken& token : added) {
      if (token.id >= std::ssize(tokens)) tokens.push_back(token.content);
      (token.normalized ? normalized : raw).push_back(token);
      if (token.normalized && normalizer) normalized.back().content = normalizer(token.content);
    }
    is_special.resize(tokens.size());
    for (const detail::AddedToken& token : added) is_special[token.id] = token.special;
    in_raw_text = detail::AddedTokenFinder(std::move(raw));
    in_normalized_text = detail::AddedTokenFinder(std::move(normalized));
  }

  void check_frame(const std::string& origin) {
    for (const auto* const ids : {&frame.single.before, &frame.single.after, &frame.pair.before,
                                  &frame.pair.after, &frame.between}) {
      for (const TokenId id : *ids) {
        if (id < 0 || id >= std::ssize(tokens)) {
          throw InputError(std::format("{}: post_processor: {} is no token's id", origin, id));
        }
        is_special[id] = true;
      }
    }
  }

  void encode_between_raw_tokens(detail::TextSpan span, std::vector<TokenId>& ids) const {
    std::string normalized;
    if (normalizer) span.text = normalized = normalizer(span.text);
    const detail::SpanVisitor encode_word = [&](detail::TextSpan word) {
      subwords->encode(word.text, ids);
    };
    in_normalized_text.encode(span.text, ids, [&](std::string_view plain, std::vector<TokenId>&) {
      if (!plain.empty()) {
        pre_tokenizer({plain, span.is_first && plain.data() == span.text.data()}, encode_word);
      }
    });
  }

  detail::Normalizer normalizer;
  detail::PreTokenizer pre_tokenizer;
  /// The subword model's vocabulary. `tokens` also has the added ones after it.
  std::vector<std::string> pieces, tokens;
  std::unique_ptr<detail::SubwordModel> subwords;
  Frame frame;
  detail::Decoder decoder;
  detail::AddedTokenFinder in_raw_text{{}}, in_normalized_text{{}};
  std::vector<bool> is_special;
  SpecialTokens special{};
  TokenId end_of_text = kNoToken;
  bool is_byte_level = false;
  bool falls_back_to_bytes = false;
  /// What marks the later pieces of a word, for WordPiece.
  std::string continuation;
  FileMap files;
};

void JsonTokenizerOptions::declare(OptionSet& options) {
  options.add("vocab", vocab, "A tokenizer.json.")
      .by_default("that of `model.from` or `load.from`")
      .check([this] {
        if (!vocab.empty()) detail::check_small(vocab);
      });
  options
      .add("template", chat_template,
           "What lays out chats: a Jinja file, `chatml`, or the name of one of the tokenizer's "
           "templates. Checkpoints keep it.")
      .by_default("the tokenizer's own chat template")
      .check([this] {
        if (!chat_template.file.empty()) detail::check_small(chat_template.file);
      });
  detail::declare_added_tokens(options, added_tokens);
  options.add("eos_token", eos_token, "The token that ends a text. It is added if it is new.")
      .by_default("the tokenizer's own")
      .fixed();
  options
      .add("add_markers", add_markers,
           "If `template` closes a turn with a marker that is no token, add its markers as tokens.")
      .formerly([this] { add_markers = false; })
      .fixed();
}

JsonTokenizer::JsonTokenizer(const detail::ModelDescription& model)
    : pipeline_(std::make_shared<Pipeline>(model)) {}

JsonTokenizer JsonTokenizer::load(const std::filesystem::path& file) {
  const detail::ModelDescription model = detail::describe_vocabulary(file);
  if (!model.has("tokenizer.json")) throw InputError(file.string() + ": expected a tokenizer.json");
  return JsonTokenizer(model);
}

JsonTokenizer JsonTokenizer::learn_bpe(const std::vector<std::string>& texts, std::int64_t size) {
  constexpr auto kStyle = detail::BpeStyle::Roberta;
  return JsonTokenizer(detail::describe_learnt_bpe(detail::train_bpe(texts, size, kStyle), kStyle));
}

JsonTokenizer JsonTokenizer::with_chat_template(const TemplateSource& source) const {
  JsonTokenizer copy = *this;
  std::string start;
  for (const TokenId id : pipeline_->frame.single.before) start += token(id);
  copy.template_files_ = detail::files_of_template(source, files(), start);
  return copy;
}

JsonTokenizer JsonTokenizer::with_template_date(std::string date) const {
  JsonTokenizer copy = *this;
  copy.template_date_ = std::move(date);
  return copy;
}

std::vector<TokenId> JsonTokenizer::encode(std::string_view text) const {
  detail::check_utf8(text);
  std::vector<TokenId> ids;
  ids.reserve(text.size() / 2);
  pipeline_->in_raw_text.encode(text, ids, [&](std::string_view plain, std::vector<TokenId>&) {
    if (!plain.empty()) {
      pipeline_->encode_between_raw_tokens({plain, plain.data() == text.data()}, ids);
    }
  });
  return ids;
}

std::vector<TokenId> JsonTokenizer::encode_word(std::string_view word) const {
  const bool lacks_space = pipeline_->is_byte_level && !word.empty() && !word.starts_with(' ');
  if (!lacks_space) return encode(word);
  // A space before a special token would be a token of its own.
  std::vector<TokenId> alone = encode(word);
  if (alone.size() == 1 && is_special(alone[0])) return alone;
  return encode(" " + std::string(word));
}

std::string JsonTokenizer::decode(std::span<const TokenId> ids) const {
  std::vector<std::string> tokens;
  for (const TokenId id : ids) {
    // A model's vocabulary may be padded beyond the tokenizer's.
    if (id >= 0 && id < size()) tokens.push_back(pipeline_->tokens[id]);
  }
  pipeline_->decoder(tokens);
  return detail::join(tokens, "");
}

std::string JsonTokenizer::token(TokenId id) const {
  return id >= 0 && id < size() ? pipeline_->tokens[id] : "";
}

std::int64_t JsonTokenizer::size() const { return std::ssize(pipeline_->tokens); }

SpecialTokens JsonTokenizer::special() const { return pipeline_->special; }

bool JsonTokenizer::is_special(TokenId id) const {
  return id >= 0 && id < size() && (pipeline_->is_special[id] || pipeline_->special.contains(id));
}

Frame JsonTokenizer::frame() const { return pipeline_->frame; }

FileMap JsonTokenizer::files() const {
  FileMap files = pipeline_->files;
  if (!template_files_.empty()) detail::replace_templates(files, template_files_);
  if (!template_date_.empty()) detail::set_template_date(files, template_date_);
  return files;
}

TokenId JsonTokenizer::end_of_text() const { return pipeline_->end_of_text; }

std::int64_t JsonTokenizer::bytes_in(TokenId id) const {
  if (id < 0 || id >= size() || is_special(id)) return 0;
  const std::string& text = pipeline_->tokens[id];
  // An added token is spelt as it stands in the text.
  if (id >= std::ssize(pipeline_->pieces)) return std::ssize(text);
  if (pipeline_->is_byte_level) return std::ssize(detail::from_byte_level(text).value_or(text));
  if (!pipeline_->falls_back_to_bytes) return Tokenizer::bytes_in(id);
  if (detail::byte_in_token(text)) return 1;
  return std::ssize(boost::replace_all_copy(text, "▁", " "));
}

std::vector<TokenId> JsonTokenizer::line_break() const {
  // The other kinds mark the start of each text's first word themselves.
  return pipeline_->is_byte_level ? encode("\n") : std::vector<TokenId>();
}

bool JsonTokenizer::continues_word(TokenId id) const {
  const std::string& text = pipeline_->tokens.at(id);
  if (!pipeline_->continuation.empty()) return text.starts_with(pipeline_->continuation);
  if (is_special(id) || text.empty()) return false;
  if (!pipeline_->is_byte_level) return !text.starts_with("▁") && may_continue_word(text[0]);
  return may_continue_word(detail::from_byte_level(text).value_or(text)[0]);
}

}  // namespace tactus
