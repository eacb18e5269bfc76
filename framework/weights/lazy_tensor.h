#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>

#include "tactus/core/maps.h"

// Tensors that have a shape and a type, and whose rows are read or drawn when they are wanted. They
// are on the meta device, so code that takes one for an ordinary tensor fails loudly.
namespace tactus::detail {

/// Gives these rows, on the CPU.
using RowReader = std::function<at::Tensor(std::int64_t first, std::int64_t count)>;

/// One with fewer than two dimensions is read at once. A scalar counts as one row.
at::Tensor lazy_tensor(at::IntArrayRef shape, at::ScalarType type, RowReader read);
bool is_lazy(const at::Tensor& tensor);

// These take lazy and ordinary tensors alike.

at::Tensor rows_of(const at::Tensor& tensor, std::int64_t first, std::int64_t count);
/// An ordinary tensor with its values.
at::Tensor materialized(const at::Tensor& tensor);
TensorMap materialized(TensorMap tensors);
/// Lazy, whatever `tensor` is.
at::Tensor lazily_as(const at::Tensor& tensor, at::ScalarType type);
/// Whether every value would stay as it is in that type. It reads them only if it must.
bool is_exact_in(const at::Tensor& tensor, at::ScalarType type);

using PieceVisitor = std::function<void(std::int64_t first_row, const at::Tensor& rows)>;
/// Visits a few megabytes at a time, in order.
void for_each_piece(const at::Tensor& tensor, const PieceVisitor& visit);
void for_each_piece(const at::Tensor& tensor, std::int64_t first, std::int64_t count,
                    const PieceVisitor& visit);
/// Whether they have the same shape, type and values.
bool have_equal_values(const at::Tensor& first, const at::Tensor& second);

/// copy_(), after which a lazy `target` is still lazy.
void copy_values(const at::Tensor& target, const at::Tensor& source);
/// set_data(), which may also make a tensor lazy or ordinary.
void replace_data(const at::Tensor& target, const at::Tensor& data);

}  // namespace tactus::detail
