#include "text/tokenizers/token_adding.h"

#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Edits the files of a tokenizer.json.
class TokenAdder {
 public:
  explicit TokenAdder(const Tokenizer& tokenizer)
      : files_(tokenizer.files()),
        stored_(parse_json_object(files_.at("tokenizer.json"), "tokenizer.json")),
        config_(parse_json_object(files_.at("tokenizer_config.json"), "tokenizer_config.json")),
        size_(tokenizer.size()) {
    for (TokenId id = 0; id < size_; ++id) ids_[tokenizer.token(id)] = id;
  }

  void add(const std::string& token, bool is_special) {
    json& listed = stored_["added_tokens"];
    const auto is_token = [&](const json& entry) { return member(entry, "content") == token; };
    if (std::ranges::any_of(listed, is_token)) return;
    const auto [known, is_new] = ids_.emplace(token, size_);
    if (is_new) ++size_;
    json entry = {{"content", token}, {"special", is_special}, {"normalized", false},
                  {"lstrip", false},  {"rstrip", false},       {"single_word", false}};
    // Where this list exists, transformers goes by it.
    if (config_.contains("added_tokens_decoder")) {
      config_["added_tokens_decoder"].emplace(std::to_string(known->second), entry);
    }
    entry["id"] = known->second;
    listed.push_back(std::move(entry));
  }

  void set_end(const std::string& token) {
    add(token, /*is_special=*/true);
    config_["eos_token"] = token;
    if (const auto file = files_.find("special_tokens_map.json"); file != files_.end()) {
      json map = parse_json_object(file->second, file->first);
      map["eos_token"] = token;
      file->second = json_text(map);
    }
  }

  JsonTokenizer tokenizer() {
    files_["tokenizer.json"] = json_line(stored_);
    files_["tokenizer_config.json"] = json_text(config_);
    return JsonTokenizer(describe_files(files_));
  }

 private:
  FileMap files_;
  json stored_, config_;
  std::int64_t size_;
  std::map<std::string, std::int64_t> ids_;
};

}  // namespace

void declare_added_tokens(OptionSet& options, std::vector<std::string>& tokens) {
  options
      .add("added_tokens", tokens,
           "Texts to keep whole, each as one token. A pretrained model grows by the new ones.")
      .fixed()
      .check([&tokens] {
        for (const std::string& token : tokens) {
          if (token.empty()) throw InputError("a token cannot be empty");
        }
      });
}

bool is_spelt_as_special(std::string_view token) {
  return token.starts_with("<|") && token.ends_with("|>");
}

JsonTokenizer with_tokens(const JsonTokenizer& tokenizer, const std::vector<std::string>& words,
                          const std::vector<std::string>& special, const std::string& eos_token) {
  if (words.empty() && special.empty() && eos_token.empty()) return tokenizer;
  TokenAdder adder(tokenizer);
  for (const std::string& word : words) {
    adder.add(word, is_spelt_as_special(word) || word == eos_token);
  }
  for (const std::string& token : special) adder.add(token, /*is_special=*/true);
  if (!eos_token.empty()) adder.set_end(eos_token);
  return adder.tokenizer();
}

}  // namespace tactus::detail
