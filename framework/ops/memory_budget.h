#pragma once

#include <cstdint>

namespace tactus::ops {

/// Replaces LibTorch's CPU allocator, for the rest of the process, by one that can count. Without
/// it a MemoryBudget sees nothing. Calling it again does nothing.
void install_counting_allocator();

/// Gives the CPU the limit that a GPU has by nature. Tensors that this thread makes within such a
/// scope count until they are freed, and one that would pass the limit is a c10::OutOfMemoryError.
/// The count depends on nothing but the computation, so neither does what is decided by it.
class MemoryBudget {
 public:
  static constexpr std::int64_t kUnlimited = INT64_MAX;

  explicit MemoryBudget(std::int64_t bytes);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  /// The most that has counted at once since the last call of reset_peak().
  static std::int64_t peak();
  static void reset_peak();

 private:
  std::int64_t previous_;
};

/// The machine's memory, or its control group's limit if that is less.
std::int64_t usable_memory();

}  // namespace tactus::ops
