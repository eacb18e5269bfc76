#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace tactus::ops {

/// For a program that is Tactus's alone: replaces LibTorch's CPU allocator for good, by one that
/// counts and wastes less. Calling it again does nothing.
void install_counting_allocator();

/// The memory that counts towards one run's budget.
struct MemoryAccount {
  std::atomic<std::int64_t> bytes = 0;
  std::atomic<std::int64_t> peak = 0;
};

/// While it lives, this thread's MemoryBudgets count in the account. For that, an allocator is put
/// before LibTorch's present one, until the last such scope of the process ends.
class MemoryCounting {
 public:
  explicit MemoryCounting(std::shared_ptr<MemoryAccount> own);
  MemoryCounting(const MemoryCounting&) = delete;
  MemoryCounting& operator=(const MemoryCounting&) = delete;
  ~MemoryCounting();

 private:
  std::shared_ptr<MemoryAccount> outer_;
};

/// Gives the CPU the limit that a GPU has by nature. Tensors that this thread makes within such a
/// scope count until they are freed, and one that would pass the limit is a c10::OutOfMemoryError.
/// The count depends on nothing but the computation, so neither does what is decided by it.
class MemoryBudget {
 public:
  static constexpr std::int64_t kUnlimited = INT64_MAX;
  /// Sets an outer budget aside.
  static constexpr std::int64_t kNotCounting = -1;

  explicit MemoryBudget(std::int64_t bytes);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  /// The most that has counted at once in this thread's account, since the last call of
  /// reset_peak().
  static std::int64_t peak();
  static void reset_peak();

 private:
  std::int64_t previous_;
};

/// The machine's memory, or its control group's limit if that is less.
std::int64_t usable_memory();

}  // namespace tactus::ops
