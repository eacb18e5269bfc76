#include "tactus/tokenizers/sentencepiece.h"

#include <algorithm>
#include <unordered_map>

#include "core/environment.h"
#include "tactus/core/files.h"
#include "text/tokenizers/hugging_face_files.h"
#include "text/tokenizers/sentencepiece_export.h"

#if TACTUS_HAS_SENTENCEPIECE
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>
#endif

namespace tactus {

#if TACTUS_HAS_SENTENCEPIECE
class SentencePiece::Library {
 public:
  Library(const std::string& model, const std::string& origin) {
    if (!processor_.LoadFromSerializedProto(model).ok()) {
      throw InputError(origin + ": not a valid SentencePiece model");
    }
  }

  std::vector<std::string> pieces() const {
    std::vector<std::string> all(processor_.GetPieceSize());
    for (int id = 0; id < std::ssize(all); ++id) all[id] = processor_.IdToPiece(id);
    return all;
  }
  TokenId unknown() const { return processor_.unk_id(); }
  std::vector<TokenId> encode(std::string_view text) const { return processor_.EncodeAsIds(text); }
  std::string decode(const std::vector<TokenId>& ids) const { return processor_.DecodeIds(ids); }

 private:
  sentencepiece::SentencePieceProcessor processor_;
};

std::string SentencePiece::learn(const std::vector<std::string>& texts, Options::Method method,
                                 std::int64_t size) {
  const std::unordered_map<std::string, std::string> settings = {
      {"model_type", method == Options::Method::Bpe ? "bpe" : "unigram"},
      {"vocab_size", std::to_string(size)},
      {"hard_vocab_limit", "false"},
      {"minloglevel", "2"},
      {"pad_id", "0"},
      {"unk_id", "1"},
      {"bos_id", "2"},
      {"eos_id", "3"},
      {"pad_piece", "[PAD]"},
      {"unk_piece", "[UNK]"},
      {"bos_piece", "[CLS]"},
      {"eos_piece", "[SEP]"},
      {"control_symbols", "[MASK]"}};
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, texts, &model);
  if (status.ok()) return model;
  const std::string cause = status.message();
  throw InputError("SentencePiece cannot learn from the training text:" +
                   cause.substr(cause.find(']') + 1));
}
#else
class SentencePiece::Library {
 public:
  Library(const std::string&, const std::string& origin) {
    detail::fail_lacking("SentencePiece", origin);
  }
  std::vector<std::string> pieces() const { return {}; }
  TokenId unknown() const { return 0; }
  std::vector<TokenId> encode(std::string_view) const { return {}; }
  std::string decode(const std::vector<TokenId>&) const { return {}; }
};

std::string SentencePiece::learn(const std::vector<std::string>&, Options::Method, std::int64_t) {
  detail::fail_lacking("SentencePiece", "[tokenizer]");
}
#endif

void SentencePieceOptions::declare(OptionSet& options) {
  options.add("model", model, "A SentencePiece .model file.")
      .by_default("that of `model.from` or `load.from`, or else learnt from `data.train`")
      .check([this] {
        if (!model.empty()) detail::check_small(model);
      });
  options.add_choice("method", method, {"unigram", "bpe"}, "What to learn. Unused with `model`.")
      .fixed();
  options.add("vocab_size", vocab_size, "The most pieces to learn. Unused with `model`.")
      .at_least(16)
      .at_most(1e6)
      .fixed();
}

SentencePiece::SentencePiece(std::string model, const std::string& origin)
    : model_(std::move(model)),
      library_(std::make_shared<Library>(model_, origin)),
      tokens_(library_->pieces()) {
  special_.unknown = library_->unknown();
  special_.pad = special_token({"[PAD]", "<pad>"});
  special_.start = special_token({"[CLS]", "<cls>", "<s>"});
  special_.separator = special_token({"[SEP]", "<sep>", "</s>"});
  special_.mask = special_token({"[MASK]", "<mask>"});
  spelt_.push_back({"[MASK]", special_.mask});
  for (const std::string_view spelling : {"[UNK]", "<unk>"}) {
    if (tokens_[special_.unknown] == spelling) spelt_.push_back({spelling, special_.unknown});
  }
}

TokenId SentencePiece::special_token(std::initializer_list<std::string_view> spellings) {
  for (const std::string_view spelling : spellings) {
    const auto found = std::ranges::find(tokens_, spelling);
    if (found == tokens_.end()) continue;
    spelt_.push_back({spelling, static_cast<TokenId>(found - tokens_.begin())});
    return spelt_.back().id;
  }
  tokens_.emplace_back(*spellings.begin());
  return special_token(spellings);
}

std::vector<TokenId> SentencePiece::encode(std::string_view text) const {
  return detail::encode_around(
      spelt_, text, [this](std::string_view plain, std::vector<TokenId>& ids) {
        std::ranges::copy(library_->encode(plain), std::back_inserter(ids));
      });
}

std::string SentencePiece::decode(std::span<const TokenId> ids) const {
  std::string text;
  const auto append = [&](const std::string& part) { text += (text.empty() ? "" : " ") + part; };
  std::vector<TokenId> ordinary;
  for (TokenId id : ids) {
    if (id < 0 || id >= size()) id = special_.unknown;
    if (!special_.contains(id)) {
      ordinary.push_back(id);
      continue;
    }
    if (!ordinary.empty()) append(library_->decode(std::exchange(ordinary, {})));
    append(tokens_[id]);
  }
  if (!ordinary.empty()) append(library_->decode(ordinary));
  return text;
}

bool SentencePiece::continues_word(TokenId id) const {
  return !special_.contains(id) && !tokens_.at(id).starts_with(detail::kWordStart);
}

FileMap SentencePiece::files() const {
  FileMap all = detail::hugging_face_files(
      "sentencepiece", detail::hugging_face_pipeline(model_, tokens_, special_.unknown), tokens_,
      special_);
  all["sentencepiece.model"] = model_;
  return all;
}

}  // namespace tactus
