#include "text/tokenizers/pipeline/unigram_model.h"

#include <algorithm>

#include "text/tokenizers/pipeline/characters.h"
#include "text/tokenizers/pipeline/settings.h"

namespace tactus::detail {
namespace {

std::uint64_t trie_key(std::uint32_t parent, char byte) {
  return (std::uint64_t{parent} << 8) | static_cast<unsigned char>(byte);
}

}  // namespace

UnigramModel::UnigramModel(const nlohmann::json& settings,
                           const std::vector<std::string>& vocabulary)
    : tokens_(vocabulary),
      unknown_(setting_or(settings, "unk_id", kNoToken)),
      falls_back_to_bytes_(setting_or(settings, "byte_fallback", false)) {
  constexpr double kUnknownPenalty = 10;
  if (unknown_ < kNoToken || unknown_ >= std::ssize(vocabulary)) {
    throw InputError("unk_id is no token's id");
  }
  for (const nlohmann::json& entry : settings.at("vocab")) {
    scores_.push_back(entry.at(1).get<double>());
  }
  for (TokenId id = 0; id < std::ssize(vocabulary); ++id) add_to_trie(vocabulary[id], id);
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
}

void UnigramModel::add_to_trie(std::string_view token, TokenId id) {
  std::uint32_t parent = 0;
  for (std::size_t i = 0; i < token.size(); ++i) {
    const TrieNode fresh{static_cast<std::uint32_t>(trie_.size() + 1), kNoToken};
    TrieNode& node = trie_.try_emplace(trie_key(parent, token[i]), fresh).first->second;
    if (i + 1 == token.size()) node.id = id;
    parent = node.index;
  }
}

void UnigramModel::find_best_steps(std::string_view word, std::vector<Step>& steps) const {
  steps.assign(word.size() + 1, {});
  for (std::size_t begin = 0; begin < word.size();) {
    const auto offer = [&](std::size_t end, TokenId id, double score) {
      score += steps[begin].score;
      if (steps[end].begin == std::string_view::npos || score > steps[end].score) {
        steps[end] = {score, begin, id};
      }
    };
    const std::size_t character_end = begin + first_character(word.substr(begin)).size;
    bool is_character_known = false;
    std::uint32_t parent = 0;
    for (std::size_t end = begin + 1; end <= word.size(); ++end) {
      const auto found = trie_.find(trie_key(parent, word[end - 1]));
      if (found == trie_.end()) break;
      const auto [index, id] = found->second;
      parent = index;
      if (id == kNoToken) continue;
      offer(end, id, scores_[id]);
      is_character_known |= end == character_end;
    }
    if (!is_character_known) offer(character_end, unknown_, unknown_score_);
    begin = character_end;
  }
}

void UnigramModel::append_unknown(std::string_view text, std::vector<TokenId>& ids) const {
  if (unknown_ == kNoToken) {
    throw InputError(excerpt(text) + " is unknown, and the tokenizer has no unk_id");
  }
  if (const TokenId id = tokens_.find(text); id != kNoToken) {
    ids.push_back(id);
  } else if (!falls_back_to_bytes_ || !tokens_.append_byte_tokens(text, ids)) {
    ids.push_back(unknown_);
  }
}

void UnigramModel::encode(std::string_view word, std::vector<TokenId>& ids) const {
  thread_local std::vector<Step> steps;
  find_best_steps(word, steps);
  // The path is read from its end, so the ids are appended backwards and then turned round.
  const std::ptrdiff_t before = std::ssize(ids);
  for (std::size_t end = word.size(); end > 0;) {
    std::size_t begin = steps[end].begin;
    if (steps[end].id == unknown_) {
      while (begin > 0 && steps[begin].id == unknown_) begin = steps[begin].begin;
      const std::ptrdiff_t first = std::ssize(ids);
      append_unknown(word.substr(begin, end - begin), ids);
      std::reverse(ids.begin() + first, ids.end());
    } else {
      ids.push_back(steps[end].id);
    }
    end = begin;
  }
  std::reverse(ids.begin() + before, ids.end());
}

}  // namespace tactus::detail
