#include "tasks/causal_lm/continuous_batch.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>

namespace tactus::tasks {
namespace {

// Equal prompts follow the first of them.
std::deque<std::size_t> order_of_admission(std::span<const Prompt> prompts) {
  std::map<std::reference_wrapper<const std::vector<TokenId>>, std::size_t,
           std::less<std::vector<TokenId>>>  // NOLINT(modernize-use-transparent-functors)
      first_with;
  std::vector<std::vector<std::size_t>> groups(prompts.size());
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    groups[first_with.try_emplace(prompts[i].ids, i).first->second].push_back(i);
  }
  std::deque<std::size_t> order;
  for (const std::vector<std::size_t>& group : groups) {
    order.insert(order.end(), group.begin(), group.end());
  }
  return order;
}

}  // namespace

ContinuousBatch::ContinuousBatch(Decoder decoder, PrefixCache& cache,
                                 std::span<const Prompt> prompts, Decoding decoding,
                                 const GenerationOptions& options)
    : decoder_(std::move(decoder)),
      cache_(cache),
      prompts_(prompts),
      decoding_(std::move(decoding)),
      places_(options.batch_size),
      with_entropy_(options.with_entropy),
      completions_(prompts.size()),
      waiting_(order_of_admission(prompts)) {}

void ContinuousBatch::step() {
  std::vector<at::Tensor> hidden;
  if (!running_.empty()) {
    std::vector<TokenId> ids;
    ids.reserve(running_.size());
    for (const Running& each : running_) ids.push_back(each.writer.last());
    hidden.push_back(cache_.append(ids));
  }
  if (running_.empty() || cache_.is_continuous()) admit(hidden);
  write_tokens(decoder_.logits(hidden.size() == 1 ? hidden[0] : at::cat(hidden)));
  if (!is_done()) rearrange_cache();
}

// How many of the waiting prompts begin in this step.
std::size_t ContinuousBatch::admissible() const {
  // This bounds the activations of a pass. Further prompts begin in the next step.
  constexpr std::size_t kMostTokens = 8192;
  const std::size_t most = std::min(waiting_.size(), places_ - running_.size());
  std::size_t tokens = 0;
  for (std::size_t i = 0; i < most; ++i) {
    const std::vector<TokenId>& ids = prompts_[waiting_[i]].ids;
    if (i == 0 || ids != prompts_[waiting_[i - 1]].ids) tokens += ids.size();
    if (i > 0 && tokens > std::max(kMostTokens, prompts_[waiting_[0]].ids.size())) return i;
  }
  return most;
}

void ContinuousBatch::admit(std::vector<at::Tensor>& hidden) {
  const std::size_t count = admissible();
  if (count == 0) return;
  std::vector<PrefixCache::Ids> distinct;
  std::vector<bool> is_new;
  PrefixCache::Ids previous = latest_ ? latest_->ids : PrefixCache::Ids();
  for (std::size_t i = 0; i < count; ++i) {
    const PrefixCache::Ids ids = prompts_[waiting_[i]].ids;
    is_new.push_back(!std::ranges::equal(ids, std::exchange(previous, ids)));
    if (is_new.back()) distinct.push_back(ids);
  }

  const std::vector<PrefixCache::Prefilled> prefilled = cache_.add(distinct);
  auto next = prefilled.begin();
  Latest latest = latest_.value_or(Latest());
  for (const bool begins_group : is_new) {
    const Prompt& prompt = prompts_[waiting_.front()];
    Completion& completion = completions_[waiting_.front()];
    waiting_.pop_front();
    if (begins_group) latest = {prompt.ids, *next++};
    completion.cached_tokens = begins_group ? latest.prefilled.shared : std::ssize(prompt.ids);
    running_.push_back({{prompt, completion, *decoder_.tokenizer, decoding_, decoder_.context},
                        latest.prefilled.sequence});
    hidden.push_back(latest.prefilled.hidden);
  }
  latest_ = latest;
}

void ContinuousBatch::write_tokens(const at::Tensor& logits) {
  LogitEdits edits{.words = logits.size(1)};
  std::vector<RandomKey> keys;
  for (const Running& each : running_) {
    each.writer.add_edits(edits, std::ssize(keys));
    keys.push_back(each.writer.next_key());
  }
  edits.apply(logits);
  std::vector<double> entropies(keys.size());
  const std::vector<TokenId> ids = sample_tokens(
      logits, decoding_.sampling, keys, with_entropy_ ? std::span(entropies) : std::span<double>());

  std::vector<Running> unfinished;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    if (running_[row].writer.write(ids[row], entropies[row])) {
      unfinished.push_back(std::move(running_[row]));
    }
  }
  running_ = std::move(unfinished);
}

// Each text gets a sequence of its own, in their order. So far those of one prompt may have had
// one.
void ContinuousBatch::rearrange_cache() {
  std::vector<std::int64_t> kept;
  const auto keep = [&](std::int64_t& sequence) {
    kept.push_back(sequence);
    sequence = std::ssize(kept) - 1;
  };
  for (Running& each : running_) keep(each.sequence);
  if (waiting_.empty() || !cache_.is_continuous()) latest_.reset();
  if (latest_) keep(latest_->prefilled.sequence);
  if (!kept.empty()) cache_.keep_only(kept);
}

}  // namespace tactus::tasks
