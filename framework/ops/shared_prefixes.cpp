#include "tactus/ops/shared_prefixes.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include "ops/arguments.h"
#include "ops/gpu.h"
#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

at::Tensor rows_by(const at::Tensor& all, const std::vector<std::int64_t>& indices,
                   at::Tensor& on_device) {
  if (!on_device.defined() || on_device.device() != all.device()) {
    on_device = upload(at::tensor(indices), all.device());
  }
  return all.index_select(0, on_device);
}

}  // namespace

SharedPrefixes::SharedPrefixes(const at::Tensor& ids, std::vector<std::int64_t> offsets)
    : whole_(std::move(offsets)) {
  const std::vector<std::int64_t>& starts = whole_.offsets();
  expect_shape("SharedPrefixes", "ids", ids, {kAnySize});
  if (starts.empty() || starts.front() != 0 || starts.back() != ids.size(0) ||
      !std::ranges::is_sorted(starts)) {
    throw Error(
        std::format("SharedPrefixes: expected offsets that rise from 0 to {}", ids.size(0)));
  }
  const auto id_of = ids.accessor<std::int64_t, 1>();
  // By parent and id. It has only the latest tree, so that each tree's rows lie side by side.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> children;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    std::int64_t parent = -1;
    for (std::int64_t token = starts[i - 1]; token < starts[i]; ++token) {
      const std::pair edge(parent, id_of[token]);
      if (parent < 0 && !children.contains(edge)) children.clear();
      const auto [child, is_new] = children.try_emplace(edge, std::ssize(parents_));
      if (is_new) {
        parents_.push_back(parent);
        positions_.push_back(token - starts[i - 1]);
        first_tokens_.push_back(token);
      }
      parent = rows_.emplace_back(child->second);
    }
    own_offsets_.push_back(std::ssize(parents_));
  }
}

at::Tensor SharedPrefixes::expand(const at::Tensor& by_row) const {
  return rows_by(by_row, rows_, rows_on_device_);
}

at::Tensor SharedPrefixes::contract(const at::Tensor& by_token) const {
  return rows_by(by_token, first_tokens_, first_tokens_on_device_);
}

}  // namespace tactus::ops
