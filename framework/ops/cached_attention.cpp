#include "ops/cached_attention.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/kernels.h"
#include "ops/gpu.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

// The reference, which a GPU takes too. Each sequence has equally many new tokens.
at::Tensor by_library(const at::Tensor& queries, const StoredTokens& stored,
                      const std::vector<double>& slopes, std::optional<std::int64_t> window) {
  const std::int64_t sequences = stored.slots.size(0);
  const std::int64_t longest = stored.slots.size(1);
  const std::int64_t key_heads = stored.heads.size(0) / 2;
  const std::int64_t group = queries.size(1) / key_heads;
  const std::vector<at::Tensor> parts = stored.heads.index_select(1, stored.slots.flatten())
                                            .unflatten(1, {sequences, longest})
                                            .transpose(0, 1)
                                            .chunk(2, 1);
  // [sequences, key heads, new tokens, group, keys], once it is broadcast.
  const at::Tensor distances =
      stored.places.view({sequences, 1, -1, 1, 1}) - at::arange(longest, stored.places.options());
  at::Tensor mask = distances.ge(0);
  if (window) mask = mask.logical_and(distances.le(*window));
  if (!slopes.empty()) {
    const at::Tensor by_head =
        upload(at::tensor(slopes), queries.device()).view({key_heads, 1, group, 1});
    mask = (-by_head * distances).masked_fill(mask.logical_not(), -INFINITY).to(queries.dtype());
  }
  // The heads of a group stand in for further queries of one head, so no key is repeated.
  const at::Tensor grouped =
      queries.unflatten(1, {key_heads, group}).unflatten(0, {sequences, -1}).transpose(1, 2);
  return at::scaled_dot_product_attention(grouped.flatten(2, 3), parts[0], parts[1],
                                          mask.expand({-1, -1, -1, group, -1}).flatten(2, 3))
      .unflatten(2, {-1, group})
      .transpose(1, 2)
      .reshape({queries.size(0), -1});
}

// The same for sequences with unequally many new tokens. The last of each is repeated.
at::Tensor by_library_padded(const at::Tensor& queries, const Sequences& added,
                             const StoredTokens& stored, const std::vector<double>& slopes,
                             std::optional<std::int64_t> window) {
  std::vector<std::int64_t> padded;
  std::vector<std::int64_t> real;
  for (std::size_t i = 0; i < added.lengths().size(); ++i) {
    for (std::int64_t token = 0; token < added.longest(); ++token) {
      if (token < added.lengths()[i]) real.push_back(std::ssize(padded));
      padded.push_back(added.offsets()[i] + std::min(token, added.lengths()[i] - 1));
    }
  }
  const at::Tensor rows = upload(at::tensor(padded), queries.device());
  return by_library(queries.index_select(0, rows),
                    {stored.heads, stored.slots, stored.places.index_select(0, rows)}, slopes,
                    window)
      .index_select(0, upload(at::tensor(real), queries.device()));
}

at::Tensor by_kernel(const at::Tensor& queries, const Sequences& added, const StoredTokens& stored,
                     const std::vector<double>& slopes, std::optional<std::int64_t> window) {
  const at::Tensor table = stored.slots.contiguous();
  const at::Tensor places = stored.places.contiguous();
  std::vector<const std::int64_t*> slots;
  for (std::int64_t i = 0; i < table.size(0); ++i) {
    slots.insert(slots.end(), added.lengths()[i],
                 table.const_data_ptr<std::int64_t>() + (i * table.size(1)));
  }
  const at::Tensor dense = widened(queries).contiguous().flatten(1);
  const at::Tensor out = at::empty_like(dense);
  cpu::cached_attention({.queries = matrix(dense),
                         .stored = mixed(stored.heads.flatten(0, 1)),
                         .slots = slots,
                         .places = places.const_data_ptr<std::int64_t>(),
                         .key_heads = stored.heads.size(0) / 2,
                         .room = stored.heads.size(1),
                         .window = window.value_or(table.size(1)),
                         .slopes = slopes},
                        matrix(out));
  return out.to(queries.scalar_type());
}

}  // namespace

at::Tensor cached_attention(const at::Tensor& queries, const Sequences& added,
                            const StoredTokens& stored, const std::vector<double>& slopes,
                            std::optional<std::int64_t> window) {
  constexpr std::string_view kName = "cached_attention";
  const std::int64_t sequences = std::ssize(added.lengths());
  expect_shape(kName, "queries", queries, {added.offsets().back(), kAnySize, kAnySize});
  expect_shape(kName, "stored heads", stored.heads, {kAnySize, kAnySize, queries.size(2)});
  expect_shape(kName, "slots", stored.slots, {sequences, kAnySize});
  expect_shape(kName, "places", stored.places, {queries.size(0)});
  if (route_for(Operation::Attention, {queries, stored.heads}) == Route::Cpu &&
      stored.heads.scalar_type() != at::kHalf && stored.heads.is_contiguous()) {
    return by_kernel(queries, added, stored, slopes, window);
  }
  if (sequences * added.longest() == queries.size(0)) {
    return by_library(queries, stored, slopes, window);
  }
  // Beyond so many pairs of tokens, the mask's memory matters more than a call for each sequence.
  constexpr std::int64_t kMostPadded = 1 << 23;
  if (stored.slots.numel() * added.longest() <= kMostPadded) {
    return by_library_padded(queries, added, stored, slopes, window);
  }
  std::vector<at::Tensor> each;
  for (std::int64_t i = 0; i < sequences; ++i) {
    const auto own = [&](const at::Tensor& tokens) {
      return tokens.narrow(0, added.offsets()[i], added.lengths()[i]);
    };
    each.push_back(by_library(own(queries),
                              {stored.heads, stored.slots.narrow(0, i, 1), own(stored.places)},
                              slopes, window));
  }
  return at::cat(each);
}

}  // namespace tactus::ops
