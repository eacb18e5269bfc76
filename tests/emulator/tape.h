#pragma once

#include <functional>
#include <vector>

#include "emulator/call_observer.h"

namespace tactus::test {

/// Stands in for a CUDA graph. It repeats recorded launches on the same memory, and none of the
/// host's code that lay between them.
class Tape {
 public:
  void record(std::function<void()> launch) { launches_.push_back(std::move(launch)); }
  void record(const LibraryCall& call);
  void replay() const;

 private:
  std::vector<std::function<void()>> launches_;
  /// Kernels hold only addresses.
  std::vector<c10::Storage> memory_;
};

}  // namespace tactus::test
