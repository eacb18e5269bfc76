#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

#include <csignal>
#include <cstdint>
#include <memory>
#include <mutex>

// The test device's memory. Its addresses are those of host memory with the top bits turned over,
// so they lie in the kernel's half of the address space, where the host faults. No page has to be
// protected, and so nothing has to be opened for a kernel and closed after it.
namespace tactus::test {

inline constexpr c10::DeviceType kTestDeviceType = c10::kPrivateUse1;

/// A TestDevice's count of bytes. Its tensors may outlive it.
struct DeviceAccount {
  /// Throws c10::OutOfMemoryError past the limit.
  void charge(std::int64_t more);
  void refund(std::int64_t fewer);

  std::mutex mutex;
  std::int64_t limit = std::int64_t{80} << 30;
  std::int64_t bytes = 0;
  std::int64_t peak = 0;
};

/// What it gives is filled with NaN.
c10::Allocator& device_allocator();
/// Makes host memory the device's, without copying it.
c10::DataPtr adopt(const c10::Storage& host);
void* host_address(const void* on_device);

c10::Allocator& pinned_allocator();
bool is_pinned(const void* block);

/// While it lives, a fault at one of the device's addresses is explained before the process ends.
class HostAccessReport {
 public:
  HostAccessReport();
  HostAccessReport(const HostAccessReport&) = delete;
  HostAccessReport& operator=(const HostAccessReport&) = delete;
  ~HostAccessReport();
};

}  // namespace tactus::test
