#include "device/memory.h"

#include <c10/core/CPUAllocator.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string_view>

#include "device/test_device.h"

namespace tactus::test {
namespace {

constexpr std::uintptr_t kKernelHalf = ~std::uintptr_t{0} << 47;

void* turned_over(const void* address) {
  if (address == nullptr) return nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(address) ^ kKernelHalf);
}

class DeviceBlock {
 public:
  explicit DeviceBlock(std::size_t size)
      : account_(TestDevice::current().account()),
        bytes_((static_cast<std::int64_t>(size) + kGrain - 1) / kGrain * kGrain) {
    account_->charge(bytes_);
  }
  DeviceBlock(const DeviceBlock&) = delete;
  DeviceBlock& operator=(const DeviceBlock&) = delete;
  ~DeviceBlock() { account_->refund(bytes_); }

  static c10::DataPtr over(std::unique_ptr<DeviceBlock> block, const c10::Storage& host) {
    block->host_ = host;
    return {turned_over(host.data()), block.release(),
            [](void* own) { delete static_cast<DeviceBlock*>(own); },
            c10::Device(kTestDeviceType, 0)};
  }

 private:
  static constexpr std::int64_t kGrain = 512;

  std::shared_ptr<DeviceAccount> account_;
  std::int64_t bytes_;
  c10::Storage host_;
};

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t size) override {
    auto block = std::make_unique<DeviceBlock>(size);
    const c10::Storage host(c10::Storage::use_byte_size_t{}, size, c10::GetDefaultCPUAllocator());
    if (size > 0) std::memset(host.mutable_data(), 0xff, size);
    return DeviceBlock::over(std::move(block), host);
  }

  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(host_address(to), host_address(from), size);
  }
};

class PinnedAllocator final : public c10::Allocator {
 public:
  // Never destroyed: tensors may be freed until the very end.
  static PinnedAllocator& instance() {
    static auto* const only = new PinnedAllocator;
    return *only;
  }

  c10::DataPtr allocate(std::size_t size) override {
    c10::DataPtr memory = c10::GetDefaultCPUAllocator()->allocate(std::max<std::size_t>(size, 1));
    void* const data = memory.get();
    const std::scoped_lock lock(mutex_);
    blocks_[data] = std::move(memory);
    return {data, data, &release, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

  bool holds(const void* block) {
    const std::scoped_lock lock(mutex_);
    return blocks_.contains(block);
  }

 private:
  static void release(void* block) {
    const std::scoped_lock lock(instance().mutex_);
    instance().blocks_.erase(block);
  }

  std::mutex mutex_;
  std::map<const void*, c10::DataPtr> blocks_;
};

struct sigaction outer_fault_handler;

// It returns to the same instruction, which then faults under the outer handler.
void report_host_access(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  // Just below zero is a null pointer's fault. A processor that keeps the two halves apart by
  // itself does not name the address.
  constexpr std::uintptr_t kBelowNull = ~std::uintptr_t{0} << 16;
  const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
  if ((address >= kKernelHalf && address < kBelowNull) || fault->si_code == SI_KERNEL) {
    constexpr std::string_view kMessage = "the host touched the test device's memory, in:\n";
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    std::array<void*, 32> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  }
  sigaction(SIGSEGV, &outer_fault_handler, nullptr);
}

}  // namespace

void DeviceAccount::charge(std::int64_t more) {
  const std::scoped_lock lock(mutex);
  TORCH_CHECK_WITH(OutOfMemoryError, more == 0 || bytes + more <= limit,
                   "the test device is out of memory. Tried to allocate ", more, " bytes, with ",
                   bytes, " of ", limit, " in use");
  bytes += more;
  peak = std::max(peak, bytes);
}

void DeviceAccount::refund(std::int64_t fewer) {
  const std::scoped_lock lock(mutex);
  bytes -= fewer;
}

c10::Allocator& device_allocator() {
  static auto* const only = new DeviceAllocator;
  return *only;
}

c10::DataPtr adopt(const c10::Storage& host) {
  return DeviceBlock::over(std::make_unique<DeviceBlock>(host.nbytes()), host);
}

void* host_address(const void* on_device) { return turned_over(on_device); }

c10::Allocator& pinned_allocator() { return PinnedAllocator::instance(); }

bool is_pinned(const void* block) { return PinnedAllocator::instance().holds(block); }

HostAccessReport::HostAccessReport() {
  struct sigaction handler{};
  handler.sa_sigaction = &report_host_access;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &outer_fault_handler);
}

HostAccessReport::~HostAccessReport() { sigaction(SIGSEGV, &outer_fault_handler, nullptr); }

}  // namespace tactus::test
