#include "device/host_views.h"

#include <c10/core/CPUAllocator.h>

#include "device/memory.h"

namespace tactus::test {
namespace {

void copy_layout(const at::Tensor& to, const at::Tensor& from) {
  to.unsafeGetTensorImpl()->set_sizes_and_strides(from.sizes(), from.strides(),
                                                  from.storage_offset());
}

at::Tensor tensor_like(const at::Tensor& like, c10::Storage storage, c10::DispatchKey backend) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(backend), like.dtype());
  copy_layout(tensor, like);
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

}  // namespace

at::Tensor HostViews::to_host(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_privateuseone()) return tensor;
  const auto found = tensors_.find(tensor.unsafeGetTensorImpl());
  if (found != tensors_.end()) return found->second.host;
  at::Tensor view = tensor_like(tensor, to_host(tensor.storage()), c10::DispatchKey::CPU);
  tensors_[view.unsafeGetTensorImpl()] = tensors_[tensor.unsafeGetTensorImpl()] = {tensor, view};
  return view;
}

c10::Storage HostViews::to_host(const c10::Storage& storage) {
  const auto found = storages_.find(storage.unsafeGetStorageImpl());
  if (found != storages_.end()) return found->second.host;
  c10::Storage view(c10::Storage::use_byte_size_t{}, storage.nbytes(),
                    {host_address(storage.data()), c10::kCPU}, c10::GetDefaultCPUAllocator(),
                    /*resizable=*/true);
  storages_[view.unsafeGetStorageImpl()] =
      storages_[storage.unsafeGetStorageImpl()] = {storage, view};
  return view;
}

void HostViews::write_back() {
  for (const auto& [address, sides] : storages_) {
    if (sides.host.data() == host_address(sides.device.data())) continue;
    sides.device.set_data_ptr_noswap(adopt(sides.host));
    sides.device.set_nbytes(sides.host.nbytes());
  }
  for (const auto& [address, sides] : tensors_) {
    const auto& [tensor, view] = sides;
    if (c10::Storage storage = to_device(view.storage()); !storage.is_alias_of(tensor.storage())) {
      tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
    }
    if (tensor.sizes() != view.sizes() || tensor.strides() != view.strides() ||
        tensor.storage_offset() != view.storage_offset()) {
      copy_layout(tensor, view);
    }
  }
}

at::Tensor HostViews::to_device(const at::Tensor& result) {
  if (!result.defined()) return result;
  const auto found = tensors_.find(result.unsafeGetTensorImpl());
  if (found != tensors_.end()) return found->second.device;
  return tensor_like(result, to_device(result.storage()), c10::DispatchKey::PrivateUse1);
}

c10::Storage HostViews::to_device(const c10::Storage& host) {
  const auto found = storages_.find(host.unsafeGetStorageImpl());
  if (found != storages_.end()) return found->second.device;
  c10::Storage storage(c10::Storage::use_byte_size_t{}, host.nbytes(), adopt(host),
                       &device_allocator(), /*resizable=*/true);
  storages_[host.unsafeGetStorageImpl()] = {storage, host};
  return storage;
}

}  // namespace tactus::test
