#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "device/memory.h"
#include "distributed/nccl_emulator.h"
#include "emulator/emulated_gpu.h"

namespace tactus::test {

/// An EmulatedGpu that is a LibTorch device of its own. While one lives it is the process's GPU,
/// so a Trainer takes it unless `run.device` is "cpu". It is not in a build for CUDA.
///
/// Its memory is the host's, behind addresses that the host cannot follow. As on a GPU, an
/// operation on tensors of both devices throws, and a read through data_ptr() ends the process.
class TestDevice final : public EmulatedGpu, public detail::NcclEmulator {
 public:
  TestDevice();
  /// Null if none lives.
  static TestDevice* active() { return dynamic_cast<TestDevice*>(GpuEmulator::active()); }
  static TestDevice& current() { return dynamic_cast<TestDevice&>(required()); }

  c10::Device device() override { return {kTestDeviceType, 0}; }

  /// Past this, an allocation throws c10::OutOfMemoryError. It begins as 80 GiB.
  void set_limit(std::int64_t bytes);
  /// Of its tensors, each rounded up to 512 bytes as by CUDA's allocator.
  std::int64_t bytes() const;
  std::int64_t peak_bytes() const;
  /// To bytes().
  void reset_peak();

  ops::GpuMemory memory() override;
  void* address_of(const at::Tensor& tensor) override;
  std::shared_ptr<detail::ProcessGroup> with_nccl(
      std::shared_ptr<detail::ProcessGroup> host) override;

  // The rest is for the device's own operations.
  using EmulatedGpu::traffic;
  const std::shared_ptr<DeviceAccount>& account() const { return account_; }
  /// `pinned` holds NaN until the host has waited.
  void queue_download(const at::Tensor& pinned, const at::Tensor& values);
  /// Returns what waits for the work that has been queued so far.
  std::function<void()> event();
  void synchronize() { event()(); }

 private:
  void observe(const LibraryCall& call) override;
  void finish_downloads();

  std::shared_ptr<DeviceAccount> account_ = std::make_shared<DeviceAccount>();
  /// Where to, and what.
  std::vector<std::pair<at::Tensor, at::Tensor>> downloads_;
  HostAccessReport report_;
};

}  // namespace tactus::test
