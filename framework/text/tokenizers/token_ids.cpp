#include "tactus/tokenizers/token_ids.h"

#include <array>
#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/hugging_face_files.h"

namespace tactus {
namespace {

struct IdKey {
  const char* name;
  std::optional<std::int64_t> TokenIdsOptions::* field;
  const char* help;
};

constexpr auto kIdKeys = std::to_array<IdKey>({
    {"pad", &TokenIdsOptions::pad_id, "The id of padding."},
    {"cls", &TokenIdsOptions::cls_id, "The id that begins a sample."},
    {"sep", &TokenIdsOptions::sep_id, "The id that ends each text of a sample."},
    {"mask", &TokenIdsOptions::mask_id, "The id of a masked token."},
    {"unk", &TokenIdsOptions::unk_id, "The id of an unknown token."},
});

}  // namespace

void TokenIdsOptions::declare(OptionSet& options) {
  options.add("vocab_size", vocab_size, "Every id in the data is below this.")
      .at_least(2)
      .at_most(1e7)
      .by_default("that of `model.from`");
  for (const IdKey& key : kIdKeys) {
    const std::string name = std::format("{}_id", key.name);
    options.add(name, this->*key.field, key.help)
        .at_least(0)
        .fixed()
        .by_default(key.field == &TokenIdsOptions::unk_id ? "`pad_id`" : "a new id");
    options.review({name, "vocab_size"}, [this, field = key.field](Review&) {
      if (!vocab_size || (this->*field).value_or(0) < *vocab_size) return;
      throw InputError(std::format("expected an id below vocab_size ({})", *vocab_size));
    });
  }
}

void TokenIdsOptions::complete_from(const detail::ModelDescription& model) {
  nlohmann::json config = model.json("tokenizer_config.json");
  if (config[detail::kTokenizerTypeKey] != "ids") return;
  vocab_size = std::ssize(model.json("tokenizer.json")["model"]["vocab"]);
  for (const IdKey& key : kIdKeys) {
    const nlohmann::json& token = config[std::format("{}_token", key.name)];
    if (!(this->*key.field) && token.is_string()) {
      this->*key.field = detail::parse_integer(token.get<std::string>());
    }
  }
}

TokenIds::TokenIds(const Options& options) : size_(validated(options).vocab_size.value_or(0)) {
  if (size_ == 0) throw InputError("the tokenizer \"ids\" needs vocab_size");
  const auto given_or_new = [this](std::optional<std::int64_t> id) {
    return static_cast<TokenId>(id ? *id : size_++);
  };
  special_.pad = given_or_new(options.pad_id);
  special_.start = given_or_new(options.cls_id);
  special_.separator = given_or_new(options.sep_id);
  special_.mask = given_or_new(options.mask_id);
  special_.unknown = static_cast<TokenId>(options.unk_id.value_or(special_.pad));
}

std::vector<TokenId> TokenIds::encode(std::string_view text) const {
  std::vector<TokenId> ids;
  for (const std::string& word : detail::split_at_spaces(text)) {
    const std::int64_t id =
        word == "[MASK]" ? special_.mask : detail::parse_integer(word).value_or(-1);
    if (id < 0 || id >= size_) {
      throw InputError(
          std::format("{} is not a token id from 0 to {}", detail::excerpt(word), size_ - 1));
    }
    ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
}

std::string TokenIds::decode(std::span<const TokenId> ids) const {
  std::string text;
  for (const TokenId id : ids) text += std::format("{}{}", text.empty() ? "" : " ", id);
  return text;
}

FileMap TokenIds::files() const {
  std::vector<std::string> tokens;
  tokens.reserve(size_);
  for (std::int64_t id = 0; id < size_; ++id) tokens.push_back(std::to_string(id));
  return detail::hugging_face_files("ids",
                                    {{"model", detail::word_level_model(tokens, special_.unknown)},
                                     {"pre_tokenizer", {{"type", "WhitespaceSplit"}}}},
                                    tokens, special_);
}

}  // namespace tactus
