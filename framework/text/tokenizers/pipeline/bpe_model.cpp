#include "text/tokenizers/pipeline/bpe_model.h"

#include <algorithm>

#include "text/tokenizers/pipeline/characters.h"
#include "text/tokenizers/pipeline/settings.h"

namespace tactus::detail {

BpeModel::BpeModel(const nlohmann::json& settings, const std::vector<std::string>& vocabulary)
    : tokens_(vocabulary),
      fuses_unknown_(setting_or(settings, "fuse_unk", false)),
      falls_back_to_bytes_(setting_or(settings, "byte_fallback", false)),
      prefers_whole_words_(setting_or(settings, "ignore_merges", false)) {
  if (setting_or(settings, "dropout", 0.0) != 0) fail_unsupported("dropout", settings["dropout"]);
  for (const char* const key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!setting_or<std::string>(settings, key, "").empty()) fail_unsupported(key, settings[key]);
  }
  if (const auto name = setting_or<std::string>(settings, "unk_token", ""); !name.empty()) {
    unknown_ = tokens_.at(name);
  }
  std::int32_t rank = 0;
  for (const nlohmann::json& entry : settings.at("merges")) add_merge(entry, rank++);
}

// Older files have "left right", and newer ones a pair.
void BpeModel::add_merge(const nlohmann::json& entry, std::int32_t rank) {
  const auto parts = entry.is_string() ? split(entry.get<std::string>(), ' ')
                                       : entry.get<std::vector<std::string>>();
  if (parts.size() != 2) throw InputError(std::format("merge {} is no pair of tokens", rank + 1));
  merges_[{tokens_.at(parts[0]), tokens_.at(parts[1])}] = {rank, tokens_.at(parts[0] + parts[1])};
}

const BpeModel::Merge* BpeModel::merge_of(TokenId left, TokenId right) const {
  const auto found = merges_.find({left, right});
  return found == merges_.end() ? nullptr : &found->second;
}

void BpeModel::append_characters(std::string_view word, std::vector<TokenId>& ids) const {
  // As in Hugging Face's, an unknown token waits for the next known character, even past bytes.
  bool is_unknown_waiting = false;
  while (!word.empty()) {
    const std::string_view character = word.substr(0, first_character(word).size);
    word.remove_prefix(character.size());
    if (const TokenId id = tokens_.find(character); id != kNoToken) {
      if (std::exchange(is_unknown_waiting, false)) ids.push_back(unknown_);
      ids.push_back(id);
    } else if (!(falls_back_to_bytes_ && tokens_.append_byte_tokens(character, ids)) &&
               unknown_ != kNoToken) {
      if (std::exchange(is_unknown_waiting, true) && !fuses_unknown_) ids.push_back(unknown_);
    }
  }
  if (is_unknown_waiting) ids.push_back(unknown_);
}

void BpeModel::apply_merges(std::span<TokenId> ids) const {
  struct Neighbours {
    std::ptrdiff_t previous, next;
  };
  // A heap of (rank, position) keeps a very long word from taking quadratic time.
  thread_local std::vector<std::pair<std::int32_t, std::ptrdiff_t>> candidates;
  thread_local std::vector<Neighbours> links;
  const std::ptrdiff_t size = std::ssize(ids);
  const auto merge_at = [&](std::ptrdiff_t left) {
    return left >= 0 && links[left].next < size ? merge_of(ids[left], ids[links[left].next])
                                                : nullptr;
  };
  const auto consider = [&](std::ptrdiff_t left) {
    if (const Merge* const merge = merge_at(left)) {
      candidates.emplace_back(merge->rank, left);
      std::ranges::push_heap(candidates, std::greater());
    }
  };

  links.resize(size);
  for (std::ptrdiff_t i = 0; i < size; ++i) links[i] = {i - 1, i + 1};
  for (std::ptrdiff_t i = 0; i + 1 < size; ++i) consider(i);
  while (!candidates.empty()) {
    std::ranges::pop_heap(candidates, std::greater());
    const auto [rank, left] = candidates.back();
    candidates.pop_back();
    const Merge* const merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    const std::ptrdiff_t right = links[left].next;
    ids[left] = merge->result;
    ids[right] = kNoToken;
    links[left].next = links[right].next;
    if (links[left].next < size) links[links[left].next].previous = left;
    consider(links[left].previous);
    consider(left);
  }
}

void BpeModel::encode(std::string_view word, std::vector<TokenId>& ids) const {
  if (const TokenId whole = prefers_whole_words_ ? tokens_.find(word) : kNoToken;
      whole != kNoToken) {
    ids.push_back(whole);
    return;
  }
  const std::ptrdiff_t before = std::ssize(ids);
  append_characters(word, ids);
  apply_merges(std::span(ids).subspan(before));
  ids.erase(std::remove(ids.begin() + before, ids.end(), kNoToken), ids.end());
}

}  // namespace tactus::detail
