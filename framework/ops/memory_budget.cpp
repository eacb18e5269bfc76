#include "tactus/ops/memory_budget.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <c10/core/impl/alloc_cpu.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <new>
#include <utility>

namespace tactus::ops {
namespace {

constexpr std::int64_t kNotCounting = -1;

thread_local std::int64_t budget = kNotCounting;
std::atomic<std::int64_t> counted_bytes = 0;
std::atomic<std::int64_t> peak_bytes = 0;

// Each block begins with the number of its bytes that count.
class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t size) override {
    if (size == 0) return {nullptr, nullptr, &release, c10::kCPU};
    const std::int64_t bytes = budget == kNotCounting ? 0 : static_cast<std::int64_t>(size);
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || counted_bytes + bytes <= budget,
                     "a step needs more than its memory budget of ", budget, " bytes");
    auto* const header = static_cast<std::int64_t*>(c10::alloc_cpu(size + c10::gAlignment));
    *header = bytes;
    if (bytes > 0) peak_bytes = std::max<std::int64_t>(peak_bytes, counted_bytes += bytes);
    void* const data = header + kHeaderWords;
    return {data, data, &release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

 private:
  static constexpr std::size_t kHeaderWords = c10::gAlignment / sizeof(std::int64_t);

  static void release(void* data) {
    if (data == nullptr) return;
    std::int64_t* const header = static_cast<std::int64_t*>(data) - kHeaderWords;
    counted_bytes -= *header;
    c10::free_cpu(header);
  }
};

// Before main(), since oneDNN frees a block through whichever allocator is current by then.
bool install_counting_allocator() noexcept {
  // Never destroyed: tensors may be freed until the very end.
  c10::SetCPUAllocator(new (std::nothrow) CountingAllocator, /*priority=*/1);
  return true;
}
const bool counting_allocator_installed = install_counting_allocator();

}  // namespace

MemoryBudget::MemoryBudget(std::int64_t bytes) : previous_(std::exchange(budget, bytes)) {}

MemoryBudget::~MemoryBudget() { budget = previous_; }

std::int64_t MemoryBudget::peak() { return peak_bytes; }

void MemoryBudget::reset_peak() { peak_bytes = 0; }

std::int64_t usable_memory() {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::int64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace tactus::ops
