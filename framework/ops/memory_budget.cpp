#include "ops/memory_budget.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "core/control_groups.h"

namespace tactus::ops {
namespace {

constexpr std::int64_t kNotCounting = -1;

thread_local std::int64_t budget = kNotCounting;
std::atomic<std::int64_t> counted_bytes = 0;
std::atomic<std::int64_t> peak_bytes = 0;

struct Block {
  void* start;
  std::int64_t counted_bytes;
};

// It aligns blocks itself. glibc's aligned allocation frees a sliver beside each, and the small
// objects that land there keep free blocks from merging, which costs a tenth more memory.
class CountingAllocator final : public c10::Allocator {
 public:
  // Never destroyed: tensors may be freed until the very end.
  static CountingAllocator& instance() {
    static auto* const only = new CountingAllocator;
    return *only;
  }

  c10::DataPtr allocate(std::size_t size) override {
    if (size == 0) return {nullptr, nullptr, &release, c10::kCPU};
    const std::int64_t bytes = budget == kNotCounting ? 0 : static_cast<std::int64_t>(size);
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || counted_bytes + bytes <= budget,
                     "a step needs more than its memory budget of ", budget, " bytes");
    std::size_t space = size + c10::gAlignment;
    void* const start = operator new(space);
    void* data = start;
    std::align(c10::gAlignment, size, data, space);
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(data, Block{start, bytes});
    if (bytes > 0) peak_bytes = std::max<std::int64_t>(peak_bytes, counted_bytes += bytes);
    return {data, data, &release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    default_copy_data(to, from, size);
  }

 private:
  static void release(void* data) {
    if (data == nullptr) return;
    if (const std::optional<Block> block = instance().take(data)) {
      counted_bytes -= block->counted_bytes;
      operator delete(block->start);
    } else {
      // oneDNN frees a block through whichever allocator is current, also one from before this.
      instance().release_earlier_(data);
    }
  }

  std::optional<Block> take(void* data) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.find(data);
    if (found == blocks_.end()) return {};
    const Block block = found->second;
    blocks_.erase(found);
    return block;
  }

  c10::DeleterFnPtr release_earlier_ = c10::GetCPUAllocator()->raw_deleter();
  std::mutex mutex_;
  boost::unordered_flat_map<void*, Block> blocks_;
};

}  // namespace

void install_counting_allocator() {
  c10::SetCPUAllocator(&CountingAllocator::instance(), /*priority=*/1);
}

MemoryBudget::MemoryBudget(std::int64_t bytes) : previous_(std::exchange(budget, bytes)) {}

MemoryBudget::~MemoryBudget() { budget = previous_; }

std::int64_t MemoryBudget::peak() { return peak_bytes; }

void MemoryBudget::reset_peak() { peak_bytes = 0; }

std::int64_t usable_memory() {
  const std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, detail::control_group_memory().value_or(bytes));
}

}  // namespace tactus::ops
