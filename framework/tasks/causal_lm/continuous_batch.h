#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tasks/causal_lm/completion_writer.h"
#include "tasks/causal_lm/prefix_cache.h"

namespace tactus::tasks {

/// Continues prompts a step at a time. The place of a text that ends goes to the next prompt, and
/// equal prompts go through the model once.
class ContinuousBatch {
 public:
  /// What it needs of a model, beside the cache.
  struct Decoder {
    /// Contiguous fp32 [rows, the tokenizer's words], from the vectors of Backbone::extend().
    std::function<at::Tensor(const at::Tensor&)> logits;
    const Tokenizer* tokenizer;
    std::int64_t context;
  };

  /// The cache may hold earlier texts, and is left with the last of these.
  ContinuousBatch(Decoder decoder, PrefixCache& cache, std::span<const Prompt> prompts,
                  Decoding decoding, const GenerationOptions& options);
  ContinuousBatch(const ContinuousBatch&) = delete;
  ContinuousBatch& operator=(const ContinuousBatch&) = delete;

  bool is_done() const { return running_.empty() && waiting_.empty(); }
  /// Fills the free places, and gives each text under way another token.
  void step();
  /// In the order of the prompts.
  std::vector<Completion>& completions() { return completions_; }

 private:
  struct Running {
    CompletionWriter writer;
    /// In the cache.
    std::int64_t sequence;
  };
  struct Latest {
    PrefixCache::Ids ids;
    PrefixCache::Prefilled prefilled;
  };

  std::size_t admissible() const;
  void admit(std::vector<at::Tensor>& hidden);
  void write_tokens(const at::Tensor& logits);
  void rearrange_cache();

  Decoder decoder_;
  PrefixCache& cache_;
  std::span<const Prompt> prompts_;
  Decoding decoding_;
  std::size_t places_;
  bool with_entropy_;

  std::vector<Completion> completions_;
  /// Prompts by their index, with equal ones next to each other.
  std::deque<std::size_t> waiting_;
  std::vector<Running> running_;
  /// The prompt that was admitted last. It stays in the cache, for those that wait.
  std::optional<Latest> latest_;
};

}  // namespace tactus::tasks
