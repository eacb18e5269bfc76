#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tactus/data/batch.h"
#include "tactus/nn/key_value_cache.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

/// A key-value cache that knows the ids of its sequences, so that a new one need not compute the
/// tokens with which another begins.
class PrefixCache {
 public:
  /// As Backbone::extend(), for a batch on the host.
  using Extend = std::function<at::Tensor(Batch, nn::KeyValueCache&)>;
  using Ids = std::span<const TokenId>;

  struct Prefilled {
    std::int64_t sequence = 0;
    /// [1, width], of its last token.
    at::Tensor hidden;
    /// The tokens that it took from another sequence.
    std::int64_t shared = 0;
  };

  explicit PrefixCache(Extend extend) : extend_(std::move(extend)) {}

  /// Whether there can be new sequences beside old ones. That depends on the model's mixers.
  bool is_continuous() const { return cache_.takes_any_pass(); }
  /// Begins a sequence for each prompt. Unless is_continuous(), it forgets all others.
  std::vector<Prefilled> add(std::span<const Ids> prompts);
  /// Gives each of the first sequences one of these tokens. Returns [ids, width].
  at::Tensor append(Ids ids);
  /// As KeyValueCache::keep_only().
  void keep_only(const std::vector<std::int64_t>& sequences);

 private:
  void clear();
  Prefilled branch_for(Ids prompt);
  at::Tensor extend(const std::vector<std::int64_t>& sequences, const std::vector<Ids>& added);

  Extend extend_;
  nn::KeyValueCache cache_;
  std::vector<std::vector<TokenId>> ids_;
  /// Until a pass shows that a mixer cannot.
  bool shares_prefixes_ = true;
};

}  // namespace tactus::tasks
