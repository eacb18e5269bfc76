#include "ops/cached_attention.h"

#include <ATen/ATen.h>

#include <cmath>

#include "ops/arguments.h"
#include "ops/cpu/kernels.h"
#include "ops/gpu.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

// The reference, which a GPU takes too.
at::Tensor by_library(const at::Tensor& queries, const StoredTokens& stored,
                      const std::vector<double>& slopes, std::optional<std::int64_t> window) {
  const std::vector<at::Tensor> parts = stored.heads.narrow(2, 0, stored.longest).chunk(2, 1);
  const std::int64_t key_heads = parts[0].size(1);
  const at::Tensor distances =
      stored.last.view({-1, 1, 1, 1}) - at::arange(stored.longest, stored.last.options());
  at::Tensor mask = distances.ge(0);
  if (window) mask = mask.logical_and(distances.le(*window));
  if (!slopes.empty()) {
    const at::Tensor by_head =
        upload(at::tensor(slopes), queries.device()).view({key_heads, -1, 1});
    mask = (-by_head * distances).masked_fill(mask.logical_not(), -INFINITY).to(queries.dtype());
  }
  // The heads of a group stand in for the queries of one head, so no key is repeated.
  return at::scaled_dot_product_attention(queries.unflatten(1, {key_heads, -1}), parts[0], parts[1],
                                          mask)
      .flatten(1);
}

}  // namespace

at::Tensor cached_attention(const at::Tensor& queries, const StoredTokens& stored,
                            const std::vector<double>& slopes, std::optional<std::int64_t> window) {
  expect_shape("cached_attention", "queries", queries, {stored.last.numel(), kAnySize, kAnySize});
  expect_shape("cached_attention", "stored heads", stored.heads,
               {queries.size(0), kAnySize, kAnySize, queries.size(2)});
  if (route_for(Operation::Attention, {queries, stored.heads}) != Route::Cpu ||
      queries.scalar_type() != at::kFloat || !stored.heads.is_contiguous() || !slopes.empty() ||
      window) {
    return by_library(queries, stored, slopes, window);
  }
  const at::Tensor dense = queries.contiguous().flatten(0, 1);
  const at::Tensor out = at::empty_like(dense);
  cpu::cached_attention({.queries = matrix(dense),
                         .stored = matrix(stored.heads.flatten(0, 2)),
                         .last = stored.last.const_data_ptr<std::int64_t>(),
                         .heads = queries.size(1),
                         .key_heads = stored.heads.size(1) / 2,
                         .room = stored.heads.size(2)},
                        matrix(out));
  return out.view({queries.size(0), -1});
}

}  // namespace tactus::ops
