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

thread_local std::int64_t budget = MemoryBudget::kNotCounting;
thread_local std::shared_ptr<MemoryAccount> account;

struct Block {
  void* context = nullptr;
  c10::DeleterFnPtr free = nullptr;
  /// Null if it does not count.
  std::shared_ptr<MemoryAccount> account;
  std::int64_t bytes = 0;
};

// glibc's aligned allocation frees a sliver beside each block, and the small objects that land
// there keep free blocks from merging, which costs a tenth more memory.
c10::DataPtr align_by_hand(std::size_t size) {
  std::size_t space = size + c10::gAlignment;
  void* const start = operator new(space);
  void* data = start;
  std::align(c10::gAlignment, size, data, space);
  return {data, start, [](void* whole) { operator delete(whole); }, c10::kCPU};
}

class CountingAllocator final : public c10::Allocator {
 public:
  // Never destroyed: tensors may be freed until the very end.
  static CountingAllocator& instance() {
    static auto* const only = new CountingAllocator;
    return *only;
  }

  void enter(bool for_good) {
    const std::scoped_lock lock(mutex_);
    is_for_good_ = is_for_good_ || for_good;
    if (users_++ > 0 || c10::GetCPUAllocator() == this) return;
    hosts_ = c10::GetCPUAllocator();
    c10::SetCPUAllocator(this);
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--users_ == 0 && c10::GetCPUAllocator() == this) c10::SetCPUAllocator(hosts_);
  }

  // oneDNN frees a block through whichever allocator is current by then. So unless this one stays,
  // its blocks must be the host's own.
  c10::DataPtr allocate(std::size_t size) override {
    const bool counts = budget != MemoryBudget::kNotCounting && account;
    if (size == 0 || (!counts && !is_for_good_)) return hosts_.load()->allocate(size);
    const auto bytes = static_cast<std::int64_t>(size);
    TORCH_CHECK_WITH(OutOfMemoryError, !counts || account->bytes + bytes <= budget,
                     "a step needs more than its memory budget of ", budget, " bytes");
    c10::DataPtr memory = is_for_good_ ? align_by_hand(size) : hosts_.load()->allocate(size);
    void* const data = memory.get();
    const c10::DeleterFnPtr free = memory.get_deleter();
    const std::scoped_lock lock(mutex_);
    Block& block = blocks_[data];
    if (block.account) block.account->bytes -= block.bytes;
    block = {memory.release_context(), free, counts ? account : nullptr, bytes};
    if (counts) account->peak = std::max<std::int64_t>(account->peak, account->bytes += bytes);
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
      if (block->account) block->account->bytes -= block->bytes;
      block->free(block->context);
    } else {
      instance().hosts_.load()->raw_deallocate(data);
    }
  }

  std::optional<Block> take(void* data) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.find(data);
    if (found == blocks_.end()) return {};
    Block block = std::move(found->second);
    blocks_.erase(found);
    return block;
  }

  std::atomic<c10::Allocator*> hosts_ = nullptr;
  std::atomic<bool> is_for_good_ = false;
  std::mutex mutex_;
  int users_ = 0;
  boost::unordered_flat_map<void*, Block> blocks_;
};

}  // namespace

void install_counting_allocator() { CountingAllocator::instance().enter(/*for_good=*/true); }

MemoryCounting::MemoryCounting(std::shared_ptr<MemoryAccount> own)
    : outer_(std::exchange(account, std::move(own))) {
  CountingAllocator::instance().enter(/*for_good=*/false);
}

MemoryCounting::~MemoryCounting() {
  CountingAllocator::instance().leave();
  account = std::move(outer_);
}

MemoryBudget::MemoryBudget(std::int64_t bytes) : previous_(std::exchange(budget, bytes)) {}

MemoryBudget::~MemoryBudget() { budget = previous_; }

std::int64_t MemoryBudget::peak() { return account ? account->peak.load() : 0; }

void MemoryBudget::reset_peak() {
  if (account) account->peak = 0;
}

std::int64_t usable_memory() {
  const std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, detail::control_group_memory().value_or(bytes));
}

}  // namespace tactus::ops
