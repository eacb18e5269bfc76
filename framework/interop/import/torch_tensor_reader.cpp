#include "interop/import/torch_tensor_reader.h"

#include <ATen/ops/empty.h>

namespace tactus::detail {

at::Tensor TorchTensorReader::read(const Pickled& tensor, std::string_view name) {
  const TensorView view = file_.view_of(tensor, name);
  if (view.layout.byte_count() == 0) return empty_tensor(view.layout);
  at::Tensor& storage = storages_[view.storage];
  if (!storage.defined()) {
    storage = at::empty({view.storage_bytes}, at::kByte);
    file_.read_storage(view.storage, bytes_of(storage));
  }
  return at::empty({0}, scalar_type_of(*view.layout.type))
      .set_(storage.storage(), view.offset, view.layout.shape, view.strides);
}

}  // namespace tactus::detail
