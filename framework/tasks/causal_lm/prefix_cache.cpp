#include "tasks/causal_lm/prefix_cache.h"

#include <algorithm>
#include <numeric>

#include "tasks/common/collation.h"

namespace tactus::tasks {
namespace {

// How many of a prompt's tokens to take from a sequence. The last is always computed, for its
// logits. Attention to a cache is slower than within a new sequence, so a short start does not pay.
std::int64_t tokens_to_share(PrefixCache::Ids prompt, PrefixCache::Ids other) {
  constexpr std::int64_t kFewest = 4;
  constexpr std::int64_t kLeastShare = 8;
  const std::int64_t common = std::ranges::mismatch(prompt, other).in1 - prompt.begin();
  if (common < kFewest || common * kLeastShare < std::ssize(prompt)) return 0;
  return std::min(common, std::ssize(prompt) - 1);
}

std::vector<std::int64_t> first_sequences(std::size_t count) {
  std::vector<std::int64_t> sequences(count);
  std::iota(sequences.begin(), sequences.end(), 0);
  return sequences;
}

}  // namespace

std::vector<PrefixCache::Prefilled> PrefixCache::add(std::span<const Ids> prompts) {
  if (!is_continuous()) clear();
  std::vector<Prefilled> results(prompts.size());
  const auto prefill = [&](const std::vector<std::size_t>& chosen) {
    if (chosen.empty()) return;
    std::vector<std::int64_t> sequences;
    std::vector<Ids> added;
    for (const std::size_t i : chosen) {
      sequences.push_back(results[i].sequence);
      added.push_back(prompts[i].subspan(results[i].shared));
    }
    const at::Tensor hidden = extend(sequences, added);
    for (std::int64_t row = 0; row < std::ssize(chosen); ++row) {
      results[chosen[row]].hidden = hidden.narrow(0, row, 1);
    }
  };

  // One pass is for the prompts that begin as no earlier one does, and one for the rest.
  std::vector<std::size_t> fresh;
  std::vector<std::size_t> branches;
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    const auto begins_alike = [&](Ids other) { return tokens_to_share(prompts[i], other) > 0; };
    const bool shares =
        shares_prefixes_ &&
        (std::ranges::any_of(ids_, begins_alike) ||
         std::ranges::any_of(fresh, begins_alike, [&](std::size_t j) { return prompts[j]; }));
    if (!shares) results[i].sequence = std::ssize(ids_) + std::ssize(fresh);
    (shares ? branches : fresh).push_back(i);
  }
  prefill(fresh);
  shares_prefixes_ = cache_.can_cut_back();
  if (!shares_prefixes_ && !branches.empty()) {
    clear();
    return add(prompts);
  }
  for (const std::size_t i : branches) results[i] = branch_for(prompts[i]);
  prefill(branches);
  return results;
}

// A copy of the sequence that has the most of the prompt's start, cut back to that.
PrefixCache::Prefilled PrefixCache::branch_for(Ids prompt) {
  const auto shared_with = [&](Ids other) { return tokens_to_share(prompt, other); };
  const auto best = std::ranges::max_element(ids_, {}, shared_with);
  Prefilled branch{.sequence = std::ssize(ids_), .shared = shared_with(*best)};
  std::vector<std::int64_t> with_copy = first_sequences(ids_.size());
  with_copy.push_back(best - ids_.begin());
  keep_only(with_copy);
  cache_.cut_back(branch.sequence, branch.shared);
  ids_.back().resize(branch.shared);
  return branch;
}

at::Tensor PrefixCache::append(Ids ids) {
  std::vector<Ids> added;
  added.reserve(ids.size());
  for (const TokenId& id : ids) added.emplace_back(&id, 1);
  return extend(first_sequences(ids.size()), added);
}

at::Tensor PrefixCache::extend(const std::vector<std::int64_t>& sequences,
                               const std::vector<Ids>& added) {
  std::vector<Sample> samples;
  samples.reserve(added.size());
  for (const Ids ids : added) samples.push_back({{.ids = {ids.begin(), ids.end()}}});
  cache_.select(sequences);
  at::Tensor hidden;
  try {
    hidden =
        extend_(detail::batch_of(std::vector<SampleView>(samples.begin(), samples.end())), cache_);
  } catch (...) {
    clear();  // Only some layers have the tokens.
    throw;
  }
  ids_.resize(cache_.sequences());
  for (std::size_t i = 0; i < added.size(); ++i) {
    std::ranges::copy(added[i], std::back_inserter(ids_[sequences[i]]));
  }
  return hidden;
}

void PrefixCache::keep_only(const std::vector<std::int64_t>& sequences) {
  if (sequences == first_sequences(ids_.size())) return;
  cache_.keep_only(sequences);
  std::vector<std::vector<TokenId>> kept;
  kept.reserve(sequences.size());
  for (const std::int64_t sequence : sequences) kept.push_back(ids_[sequence]);
  ids_ = std::move(kept);
}

void PrefixCache::clear() {
  cache_ = {};
  ids_.clear();
}

}  // namespace tactus::tasks
