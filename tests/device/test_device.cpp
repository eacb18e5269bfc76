#include "device/test_device.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "device/staged_group.h"

namespace tactus::test {

TestDevice::TestDevice() { at::globalContext().lazyInitDevice(kTestDeviceType); }

void TestDevice::set_limit(std::int64_t bytes) {
  const std::scoped_lock lock(account_->mutex);
  account_->limit = bytes;
}

std::int64_t TestDevice::bytes() const {
  const std::scoped_lock lock(account_->mutex);
  return account_->bytes;
}

std::int64_t TestDevice::peak_bytes() const {
  const std::scoped_lock lock(account_->mutex);
  return account_->peak;
}

void TestDevice::reset_peak() {
  const std::scoped_lock lock(account_->mutex);
  account_->peak = account_->bytes;
}

ops::GpuMemory TestDevice::memory() {
  const std::scoped_lock lock(account_->mutex);
  return {.allocated = static_cast<double>(account_->bytes),
          .peak_allocated = static_cast<double>(account_->peak),
          .reserved = static_cast<double>(account_->bytes),
          .capacity = static_cast<double>(account_->limit)};
}

void* TestDevice::address_of(const at::Tensor& tensor) { return host_address(tensor.data_ptr()); }

std::shared_ptr<detail::ProcessGroup> TestDevice::with_nccl(
    std::shared_ptr<detail::ProcessGroup> host) {
  return std::make_shared<StagedGroup>(std::move(host));
}

void TestDevice::queue_download(const at::Tensor& pinned, const at::Tensor& values) {
  downloads_.emplace_back(pinned.variable_data(), values.clone());
  if (pinned.is_contiguous()) std::memset(pinned.data_ptr(), 0xff, pinned.nbytes());
}

std::function<void()> TestDevice::event() {
  return [count_wait = mark()] {
    count_wait();
    if (TestDevice* const device = active()) device->finish_downloads();
  };
}

void TestDevice::finish_downloads() {
  const c10::InferenceMode also_into_inference_tensors;
  for (const auto& [pinned, values] : std::exchange(downloads_, {})) pinned.copy_(values);
}

// Uploads and waits are counted where they happen, also deep inside another operation.
void TestDevice::observe(const LibraryCall& call) {
  std::vector<at::Tensor> tensors = tensors_in(call.arguments);
  std::ranges::move(tensors_in(call.results), std::back_inserter(tensors));
  const auto is_here = [](const at::Tensor& tensor) { return tensor.is_privateuseone(); };
  if (std::ranges::none_of(tensors, is_here)) return;
  record(call);
  const std::string name = call.name();
  const bool is_transfer = (name == "to" || name == "_to_copy" || name == "copy_") &&
                           !std::ranges::all_of(tensors, is_here);
  if (!is_transfer && call.computes()) ++traffic().library_calls[name];
}

}  // namespace tactus::test
