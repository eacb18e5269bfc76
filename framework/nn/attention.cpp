#include "tactus/nn/attention.h"

#include <ATen/ATen.h>
#include <algorithm>
#include <format>
#include <utility>

#include "distributed/tensor_parallel.h"
#include "ops/cached_attention.h"
#include "ops/head_norms.h"
#include "ops/recompute.h"
#include "tactus/core/errors.h"
#include "tactus/nn/key_value_cache.h"
#include "tactus/ops/attention.h"
#include "tactus/ops/rotary.h"

namespace tactus::nn {

namespace {

void check_sizes(std::int64_t width, ops::HeadCounts heads, std::int64_t head_width,
                 const AttentionOptions& options) {
  if (const std::size_t count = options.projections.size(); count != 1 && count != 3) {
    throw Error(std::format("attention: expected 1 or 3 projections, got {}", count));
  }
  if (heads.queries < 1 || (!options.head_width && width % heads.queries != 0)) {
    throw InputError(std::format("a width of {} does not make {} heads", width, heads.queries));
  }
  if (heads.keys < 1 || heads.queries % heads.keys != 0) {
    throw InputError(
        std::format("{} key-value heads do not divide {} query heads", heads.keys, heads.queries));
  }
  if (options.rotary_theta && head_width % 2 != 0) {
    throw InputError(
        std::format("the heads are {} wide, and rotary positions need an even width", head_width));
  }
}

ops::HeadCounts all_heads(const AttentionOptions& options) {
  return {options.heads, options.key_heads.value_or(options.heads)};
}

// A pool with a slot for each token so far, as ops::StoredTokens has its heads.
struct KeysAndValues : MixerState {
  void add(const at::Tensor& qkv, ops::HeadCounts counts, const KeyValueCache& cache) {
    const at::Tensor added =
        qkv.unflatten(1, {counts.total(), -1}).slice(1, counts.queries).transpose(0, 1);
    if (!heads.defined() || heads.size(1) < cache.slot_count()) {
      // Growing by a share of its size keeps the copying in proportion to the tokens.
      constexpr std::int64_t kLeastGrowth = 64;
      const std::int64_t room = cache.slot_count() + std::max(kLeastGrowth, cache.slot_count() / 2);
      const at::Tensor old =
          std::exchange(heads, qkv.new_empty({added.size(0), room, added.size(2)}));
      if (old.defined()) heads.narrow(1, 0, old.size(1)).copy_(old);
    }
    heads.index_copy_(1, cache.new_slots(), added);
  }
  // Only the cache knows which slots a sequence has.
  void keep_only(const at::Tensor& /*sequences*/) override {}
  bool takes_any_pass() const override { return true; }
  bool can_cut_back() const override { return true; }

  at::Tensor heads;
};

}  // namespace

Attention::Attention(const Scope& scope, std::int64_t width, const AttentionOptions& options)
    : options_(options),
      heads_(all_heads(options)),
      head_width_(options.head_width.value_or(width / std::max<std::int64_t>(1, options.heads))),
      scope_(scope.parent_of(options.projections.at(0))) {
  check_sizes(width, heads_, head_width_, options);
  const std::vector<std::int64_t> counts =
      options.projections.size() == 1 ? std::vector{heads_.total()}
                                      : std::vector{heads_.queries, heads_.keys, heads_.keys};
  for (std::size_t i = 0; i < counts.size(); ++i) {
    projections_.push_back(
        scope.linear(options.projections[i], width, counts[i] * head_width_, options.has_bias));
  }
  output_ = scope.with_deviation(options.output_deviation.value_or(scope.initializer().deviation))
                .linear(options.output, heads_.queries * head_width_, width,
                        options.output_has_bias.value_or(options.has_bias));
  query_norm_ = scope.norm(options.query_norm, head_width_, options.norm);
  key_norm_ = scope.norm(options.key_norm, head_width_, options.norm);
}

at::Tensor Attention::with_head_norms(const at::Tensor& qkv) const {
  if (!query_norm_ && !key_norm_) return qkv;
  const auto normalized = [](const std::shared_ptr<Norm>& norm, const at::Tensor& heads) {
    return norm ? norm->forward(heads.flatten(0, 1)).to(heads.dtype()).view(heads.sizes()) : heads;
  };
  const std::vector<at::Tensor> parts = heads_.split(qkv);
  return at::cat({normalized(query_norm_, parts[0]), normalized(key_norm_, parts[1]), parts[2]}, 1)
      .flatten(1);
}

ops::Dropout Attention::dropout_for(Pass& pass) const {
  ops::Dropout dropout = pass.next_dropout(scope_.module(), options_.dropout);
  if (first_head_ == 0 || !dropout.active()) return dropout;
  // A token's row of the mask has its weights head by head.
  const at::Tensor lengths = at::tensor(pass.sequences().offsets()).diff();
  return dropout.from_column(lengths.repeat_interleave(lengths) * first_head_);
}

at::Tensor Attention::queries_keys_and_values(const at::Tensor& x, const Pass& pass) const {
  const at::Tensor qkv = Linear::forward(projections_, x);
  if (!options_.rotary_theta) return with_head_norms(qkv);
  const at::Tensor table =
      pass.rotary_table(head_width_, *options_.rotary_theta, options_.rotary_scaling);
  const auto* const of_queries = dynamic_cast<const RmsNorm*>(query_norm_.get());
  const auto* const of_keys = dynamic_cast<const RmsNorm*>(key_norm_.get());
  if (of_queries == nullptr || of_keys == nullptr) {
    return ops::rotate_queries_and_keys(with_head_norms(qkv), table, heads_);
  }
  return ops::normalize_and_rotate(
      qkv, {of_queries->weight(), of_keys->weight(), options_.norm.epsilon}, table, heads_);
}

at::Tensor Attention::attend(const at::Tensor& x, Pass& pass) const {
  const at::Tensor qkv = queries_keys_and_values(x, pass);
  if (KeyValueCache* const cache = pass.cache()) {
    if (!options_.is_causal) throw Error("a key-value cache needs causal attention");
    auto& stored = cache->state_of<KeysAndValues>(*this);
    stored.add(qkv, heads_, *cache);
    if (!cache->begins_sequences()) {
      return ops::cached_attention(heads_.split(qkv)[0], pass.sequences(),
                                   {stored.heads, cache->slot_table(), cache->places()}, slopes_,
                                   options_.window);
    }
  }
  const auto gather = [this, dropout = dropout_for(pass), pass](const at::Tensor& packed) {
    const ops::AttentionMask mask{options_.window, options_.is_causal};
    const ops::SharedPrefixes* const prefixes = pass.prefixes();
    return prefixes != nullptr
               ? ops::attention(packed, *prefixes, heads_, slopes_, mask)
               : ops::attention(packed, pass.sequences(), heads_, dropout, slopes_, mask);
  };
  const bool recomputes =
      scope_.recomputation().attention && ops::attention_keeps_weights(qkv, slopes_);
  return recomputes ? ops::recomputed(gather, qkv) : gather(qkv);
}

void Attention::use_alibi() {
  if (options_.rotary_theta) {
    throw InputError("the model has rotary positions, which ALiBi cannot replace");
  }
  slopes_ = ops::alibi_slopes(options_.heads);
}

std::optional<std::int64_t> Attention::capturable_head_width() const {
  return slopes_.empty() ? std::optional(head_width_) : std::nullopt;
}

void Attention::check_split(std::int64_t processes) const {
  if (heads_.queries % processes != 0) {
    throw InputError(
        std::format("{} does not divide the {} attention heads", processes, heads_.queries));
  }
  if (heads_.keys % processes != 0) {
    throw InputError(
        std::format("{} does not divide the {} key-value heads", processes, heads_.keys));
  }
}

void Attention::split(const TensorGroup& group) {
  check_split(group->size());
  const std::vector<std::int64_t> widths = {heads_.queries * head_width_, heads_.keys * head_width_,
                                            heads_.keys * head_width_};
  for (std::size_t i = 0; i < projections_.size(); ++i) {
    projections_[i]->split_outputs(group,
                                   projections_.size() == 1 ? widths : std::vector{widths[i]});
  }
  output_->split_inputs(group);
  for (const std::shared_ptr<Norm>& norm : {query_norm_, key_norm_}) {
    if (!norm) continue;
    for (const at::Tensor& parameter : norm->parameters()) group->note_partial_gradient(parameter);
  }

  const detail::Range own = group->share_of(heads_.queries);
  first_head_ = own.first;
  heads_ = {own.count, heads_.keys / group->size()};
  if (!slopes_.empty()) slopes_ = {slopes_.begin() + own.first, slopes_.begin() + own.end()};
}

double Attention::products(std::int64_t length) const {
  const ops::HeadCounts heads = all_heads(options_);
  const std::int64_t projected =
      output_->out_features() * (heads.total() + heads.queries) * head_width_;
  const std::int64_t sides = options_.is_causal ? 1 : 2;
  const std::int64_t all = options_.is_causal ? (length + 1) / 2 : length;
  const std::int64_t seen = options_.window ? std::min(all, (sides * *options_.window) + 1) : all;
  return static_cast<double>(length) *
         static_cast<double>(projected + (2 * output_->in_features() * seen));
}

}  // namespace tactus::nn
