#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Gathers the added tokens from the four files that may list them. The first to list one counts.
class AddedTokenReader {
 public:
  explicit AddedTokenReader(const std::vector<std::string>& tokens) : next_id_(std::ssize(tokens)) {
    for (TokenId id = 0; id < std::ssize(tokens); ++id) ids_[tokens[id]] = id;
  }

  std::vector<AddedToken> read(const ModelDescription& model, const json& in_tokenizer_json) {
    const json config = model.json("tokenizer_config.json");
    const json map = model.json("special_tokens_map.json");
    std::vector<json> special;
    for (const json* const file : {&config, &map}) {
      for (const char* const key : {"bos_token", "eos_token", "pad_token"}) {
        special.push_back(member(*file, key));
      }
      for (const char* const key : {"additional_special_tokens", "extra_special_tokens"}) {
        for (const json& token : member(*file, key)) special.push_back(token);
      }
    }

    std::multimap<std::int64_t, std::pair<json, const char*>> numbered;
    const auto note = [&](const json& id, const json& entry, const char* file) {
      numbered.emplace(id.is_number_integer() ? id.get<std::int64_t>() : -1,
                       std::pair(entry, file));
    };
    const json decoder = member(config, "added_tokens_decoder");
    for (const auto& [id, entry] : decoder.items()) {
      note(parse_integer(id).value_or(-1), entry, "tokenizer_config.json");
    }
    for (const json& entry : in_tokenizer_json) {
      note(member(entry, "id"), entry, "tokenizer.json");
    }
    const json legacy = model.json("added_tokens.json");
    for (const auto& [token, id] : legacy.items()) {
      const bool is_special =
          std::ranges::count(special, json(token)) + std::ranges::count(kSpecialTokenNames, token) >
          0;
      note(id, {{"content", token}, {"special", is_special}}, "added_tokens.json");
    }

    for (const auto& [id, listed] : numbered) {
      if (add(listed.first) == id) continue;
      throw InputError(std::format("{}: the added token {} cannot have the id {}",
                                   model.at(listed.second).origin,
                                   json_line(member(listed.first, "content")).substr(0, 100), id));
    }
    for (const json& entry : special) {
      add({{"content", entry.is_object() ? member(entry, "content") : entry}, {"special", true}});
    }
    return added_;
  }

 private:
  // Returns its id: that in the vocabulary, or else the next.
  std::optional<std::int64_t> add(const json& entry) {
    if (!member(entry, "content").is_string()) return {};
    const std::string content = entry["content"];
    const auto [known, is_new] = ids_.emplace(content, next_id_);
    if (is_new) ++next_id_;
    if (!listed_.insert(content).second) return known->second;
    const bool is_special = member(entry, "special") == true;
    added_.push_back({content, static_cast<TokenId>(known->second), is_special,
                      entry.contains("normalized") ? entry["normalized"] == true : !is_special,
                      member(entry, "single_word") == true, member(entry, "lstrip") == true,
                      member(entry, "rstrip") == true});
    return known->second;
  }

  std::unordered_map<std::string, std::int64_t> ids_;
  std::int64_t next_id_;
  std::set<std::string> listed_;
  std::vector<AddedToken> added_;
};

}  // namespace

std::vector<AddedToken> read_added_tokens(const ModelDescription& model,
                                          const json& in_tokenizer_json,
                                          const std::vector<std::string>& tokens) {
  return AddedTokenReader(tokens).read(model, in_tokenizer_json);
}

}  // namespace tactus::detail
