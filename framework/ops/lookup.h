#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// The rows `ids` of a table, in at least fp32. The row `padding` gets no gradient. That of a
/// narrow table is summed in fp32 and rounded once, and is never whole in fp32.
at::Tensor lookup(const at::Tensor& table, const at::Tensor& ids, std::int64_t padding = -1);

}  // namespace tactus::ops
