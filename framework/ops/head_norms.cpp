#include "ops/head_norms.h"

#include <ATen/ATen.h>

#include "ops/arguments.h"
#include "ops/cuda/operations.h"
#include "ops/routing.h"
#include "tactus/ops/rms_norm.h"
#include "tactus/ops/rotary.h"

namespace tactus::ops {

at::Tensor normalize_and_rotate(const at::Tensor& qkv, const HeadNorms& norms,
                                const at::Tensor& table, HeadCounts heads) {
  constexpr std::string_view kName = "normalize_and_rotate";
  expect_shape(kName, "table", table, {kAnySize, kAnySize});
  const std::int64_t width = table.size(1);
  expect_shape(kName, "qkv", qkv, {table.size(0), heads.total() * width});
  expect_shape(kName, "the queries' weight", norms.of_queries, {width});
  expect_shape(kName, "the keys' weight", norms.of_keys, {width});
  if (route_for(Operation::RmsNorm, {qkv, norms.of_queries, norms.of_keys, table}) == Route::Gpu &&
      cuda::takes_head_norms(width)) {
    const auto on_gpu = [&] { return cuda::normalize_and_rotate(qkv, norms, table, heads); };
    if (const auto out = try_gpu_route(Operation::RmsNorm, on_gpu)) return *out;
  }
  const auto normalized = [&](const at::Tensor& part, const at::Tensor& weight) {
    return rms_norm(part.flatten(0, 1), weight, norms.epsilon).view(part.sizes());
  };
  const std::vector<at::Tensor> parts = heads.split(qkv);
  const at::Tensor all = at::cat(
      {normalized(parts[0], norms.of_queries), normalized(parts[1], norms.of_keys), parts[2]}, 1);
  return rotate_queries_and_keys(all.flatten(1), table, heads);
}

}  // namespace tactus::ops
