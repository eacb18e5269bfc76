#include "weights/lazy_tensor.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tactus::detail {
namespace {

// It takes the place of the memory in the tensor's storage.
struct LazyContents {
  std::vector<std::int64_t> shape;
  RowReader read;
  /// The tensor in 16 bits that this one is in fp32, if any.
  at::Tensor narrow;
};

void delete_contents(void* contents) { delete static_cast<LazyContents*>(contents); }

LazyContents* contents_of(const at::Tensor& tensor) {
  if (!tensor.is_meta()) return nullptr;
  auto* const contents = tensor.storage().data_ptr().cast_context<LazyContents>(&delete_contents);
  // A view shares the storage, but its rows are others.
  const bool is_itself =
      contents != nullptr && tensor.sizes().equals(contents->shape) && tensor.is_contiguous();
  return is_itself ? contents : nullptr;
}

at::Tensor narrowest(const at::Tensor& tensor) {
  const LazyContents* const contents = contents_of(tensor);
  return contents != nullptr && contents->narrow.defined() ? contents->narrow : tensor.detach();
}

}  // namespace

at::Tensor lazy_tensor(at::IntArrayRef shape, at::ScalarType type, RowReader read) {
  if (shape.size() < 2) return read(0, shape.empty() ? 1 : shape[0]).reshape(shape);
  at::Tensor tensor = at::empty(shape, at::device(at::kMeta).dtype(type));
  tensor.storage().set_data_ptr_noswap(
      {nullptr, new LazyContents{shape.vec(), std::move(read)}, &delete_contents, at::kMeta});
  return tensor;
}

bool is_lazy(const at::Tensor& tensor) { return contents_of(tensor) != nullptr; }

at::Tensor rows_of(const at::Tensor& tensor, std::int64_t first, std::int64_t count) {
  if (const LazyContents* const contents = contents_of(tensor)) return contents->read(first, count);
  return tensor.dim() == 0 ? tensor.detach() : tensor.detach().narrow(0, first, count);
}

at::Tensor materialized(const at::Tensor& tensor) {
  if (!is_lazy(tensor)) return tensor;
  at::Tensor whole = at::empty(tensor.sizes(), tensor.scalar_type());
  copy_values(whole, tensor);
  return whole;
}

TensorMap materialized(TensorMap tensors) {
  for (auto& [name, tensor] : tensors) tensor = materialized(tensor);
  return tensors;
}

at::Tensor lazily_as(const at::Tensor& tensor, at::ScalarType type) {
  const at::Tensor source = narrowest(tensor);
  at::Tensor lazy =
      lazy_tensor(tensor.sizes(), type, [source, type](std::int64_t first, std::int64_t count) {
        return rows_of(source, first, count).to(at::kCPU, type);
      });
  LazyContents* const contents = contents_of(lazy);
  if (contents != nullptr && type == at::kFloat && source.element_size() == 2) {
    contents->narrow = source;
  }
  return lazy;
}

bool is_exact_in(const at::Tensor& tensor, at::ScalarType type) {
  const at::Tensor source = narrowest(tensor);
  if (source.scalar_type() == type) return true;
  bool is_exact = true;
  const auto check = [&](std::int64_t /*first*/, const at::Tensor& rows) {
    is_exact = is_exact && rows.to(type).to(rows.scalar_type()).equal(rows);
  };
  // A row is usually enough to say no.
  for_each_piece(source, 0, 1, check);
  if (is_exact) for_each_piece(source, check);
  return is_exact;
}

void for_each_piece(const at::Tensor& tensor, const PieceVisitor& visit) {
  for_each_piece(tensor, 0, tensor.dim() == 0 ? 1 : tensor.size(0), visit);
}

void for_each_piece(const at::Tensor& tensor, std::int64_t first, std::int64_t count,
                    const PieceVisitor& visit) {
  constexpr std::int64_t kPieceElements = 1 << 20;
  if (tensor.numel() == 0) return;
  const std::int64_t width = tensor.dim() == 0 ? 1 : tensor.numel() / tensor.size(0);
  const std::int64_t rows = std::max<std::int64_t>(1, kPieceElements / width);
  for (const std::int64_t end = first + count; first < end; first += rows) {
    visit(first, rows_of(tensor, first, std::min(rows, end - first)));
  }
}

bool have_equal_values(const at::Tensor& first, const at::Tensor& second) {
  if (first.sizes() != second.sizes() || first.scalar_type() != second.scalar_type()) return false;
  bool are_equal = true;
  for_each_piece(first, [&](std::int64_t row, const at::Tensor& rows) {
    are_equal = are_equal && rows.equal(rows_of(second, row, rows.dim() == 0 ? 1 : rows.size(0)));
  });
  return are_equal;
}

void copy_values(const at::Tensor& target, const at::Tensor& source) {
  if (is_lazy(target)) {
    replace_data(target, lazily_as(source, target.scalar_type()));
  } else if (!is_lazy(source) || target.is_meta()) {
    target.detach().copy_(source);
  } else {
    for_each_piece(source, [&](std::int64_t first, const at::Tensor& rows) {
      target.detach().narrow(0, first, rows.size(0)).copy_(rows);
    });
  }
}

void replace_data(const at::Tensor& target, const at::Tensor& data) {
  if (target.is_meta() == data.is_meta()) {
    target.set_data(data);
  } else {
    // What set_data() does, but for refusing to cross to or from the meta device.
    target.unsafeGetTensorImpl()->shallow_copy_from(data.getIntrusivePtr());
  }
}

}  // namespace tactus::detail
