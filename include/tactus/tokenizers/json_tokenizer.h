#pragma once

#include <filesystem>
#include <memory>

#include "tactus/config/options.h"
#include "tactus/core/model_description.h"
#include "tactus/tokenizers/template_source.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus {

/// The options of JsonTokenizer.
struct JsonTokenizerOptions {
  std::filesystem::path vocab;
  TemplateSource chat_template;
  std::vector<std::string> added_tokens;
  std::string eos_token;
  bool add_markers = true;

  void declare(OptionSet& options);
};

/// The tokenizer that a tokenizer.json describes, with the ids and the decoded text of Hugging
/// Face's library. docs/reference/tokenizers.md lists the parts that it supports; any other is an
/// InputError.
class JsonTokenizer final : public Tokenizer {
 public:
  using Options = JsonTokenizerOptions;

  /// From a model's tokenizer.json, with the files that may accompany that.
  explicit JsonTokenizer(const detail::ModelDescription& model);

  /// Also reads a tokenizer_config.json beside a file that is named tokenizer.json.
  static JsonTokenizer load(const std::filesystem::path& file);
  /// Learns byte-level BPE with at most `size` tokens, and RoBERTa's special tokens. The same texts
  /// give the same tokenizer.
  static JsonTokenizer learn_bpe(const std::vector<std::string>& texts, std::int64_t size);

  /// The same tokenizer, whose files() have this as their only chat template.
  JsonTokenizer with_chat_template(const TemplateSource& source) const;
  /// The same tokenizer, whose templates print this date, such as "2025-03-01", and not today's.
  JsonTokenizer with_template_date(std::string date) const;

  std::vector<TokenId> encode(std::string_view text) const override;
  std::vector<TokenId> encode_word(std::string_view word) const override;
  std::string decode(std::span<const TokenId> ids) const override;
  std::string token(TokenId id) const override;
  std::int64_t size() const override;
  SpecialTokens special() const override;
  bool is_special(TokenId id) const override;
  Frame frame() const override;
  FileMap files() const override;
  std::vector<TokenId> line_break() const override;
  bool continues_word(TokenId id) const override;
  TokenId end_of_text() const override;
  std::int64_t bytes_in(TokenId id) const override;

 private:
  struct Pipeline;

  std::shared_ptr<const Pipeline> pipeline_;
  /// These take the place of the pipeline's, unless there are none.
  FileMap template_files_;
  std::string template_date_;
};

}  // namespace tactus
