#include "tactus/ops/memory_budget.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <utility>

#include "tactus/core/control_groups.h"

namespace tactus::ops {
namespace {

constexpr std::int64_t kNotCounting = -1;

thread_local std::int64_t budget = kNotCounting;
std::atomic<std::int64_t> counted_bytes = 0;
std::atomic<std::int64_t> peak_bytes = 0;

// Lies just before a tensor's data.
struct BlockHeader {
  void* block;
  std::int64_t counted_bytes;
};

// It aligns blocks itself. glibc's aligned allocation frees a sliver beside each, and the small
// objects that settle there keep free blocks from merging, which costs a tenth more memory.
class CountingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t size) override {
    if (size == 0) return {nullptr, nullptr, &release, c10::kCPU};
    const std::int64_t bytes = budget == kNotCounting ? 0 : static_cast<std::int64_t>(size);
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || counted_bytes + bytes <= budget,
                     "a step needs more than its memory budget of ", budget, " bytes");
    std::size_t space = size + c10::gAlignment;
    void* const block = operator new(sizeof(BlockHeader) + space);
    void* data = static_cast<BlockHeader*>(block) + 1;
    std::align(c10::gAlignment, size, data, space);
    header_of(data) = {block, bytes};
    if (bytes > 0) peak_bytes = std::max<std::int64_t>(peak_bytes, counted_bytes += bytes);
    return {data, data, &release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

 private:
  static BlockHeader& header_of(void* data) { return *(static_cast<BlockHeader*>(data) - 1); }

  static void release(void* data) {
    if (data == nullptr) return;
    counted_bytes -= header_of(data).counted_bytes;
    operator delete(header_of(data).block);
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
  const std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, detail::control_group_memory().value_or(bytes));
}

}  // namespace tactus::ops
