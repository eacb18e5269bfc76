#include "emulator/fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace tactus::test {

using ops::cuda::kMostLanes;
using ops::cuda::kMostWarps;
using ops::cuda::kWarp;
using ops::cuda::Pair;

namespace {

// Where a stack was left. swapcontext() makes a system call for each switch, which would be nine
// tenths of the emulator's time, so a ucontext only starts a fiber.
using Place = std::array<void*, 5>;

// Callers must assume that these change any register and any memory.
#if __has_cpp_attribute(gnu::noipa)
#define TACTUS_OPAQUE [[gnu::noipa, gnu::no_sanitize_address]]
#else
#define TACTUS_OPAQUE [[clang::optnone, gnu::no_sanitize_address]]
#endif

// The compiler allows no jump in the function that sets a place.
TACTUS_OPAQUE void jump_to(Place& place) { __builtin_longjmp(place.data(), 1); }

TACTUS_OPAQUE void switch_stacks(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) jump_to(to);
}

TACTUS_OPAQUE void start_stack(Place& from, const ucontext_t& start) {
  if (__builtin_setjmp(from.data()) == 0) setcontext(&start);
}

}  // namespace

class FiberBlock {
 public:
  enum class Stop : std::uint8_t { Shuffle, Barrier, End, Failure };

  struct Lane {
    // AddressSanitizer writes its report on this stack.
    using Stack = std::array<char, std::size_t{128} << 10>;

    /// Null until its fiber starts.
    std::unique_ptr<Stack> stack;
    Place place{};
    Stop stop = Stop::End;
    int distance = 0;
    Pair offered{};
    Pair received{};
  };

  static FiberBlock& of_this_thread() {
    thread_local FiberBlock block;
    return block;
  }

  void run(std::int64_t block, int lane_count, const std::function<void(FiberThread)>& body) {
    index = block;
    size = lane_count;
    body_ = &body;
    constexpr float kUnwritten = std::numeric_limits<float>::quiet_NaN();
    shared.fill({kUnwritten, kUnwritten});
    for (Lane& lane : std::span(lanes).first(size)) {
      // A block that failed leaves lanes in the middle of its kernel.
      if (std::exchange(lane.stop, Stop::End) != Stop::End) lane.stack = nullptr;
    }
    for (Stop stop = Stop::Barrier; stop != Stop::End;) {
      stop = run_warp(0);
      for (int first = kWarp; first < size; first += kWarp) {
        if (run_warp(first) != stop) throw std::logic_error("only some warps reach a barrier");
      }
    }
  }

  void stop_at(Stop stop) {
    Lane& lane = lanes[running_];
    lane.stop = stop;
    // Going straight to the next lane of the warp halves the switches.
    const bool hands_on = !failure_ && (running_ + 1) % kWarp != 0 && lanes[running_ + 1].stack;
    switch_stacks(lane.place, hands_on ? lanes[++running_].place : scheduler_);
  }

  std::int64_t index = 0;
  int size = 0;
  std::array<Pair, kMostWarps> shared{};
  std::vector<Lane> lanes{kMostLanes};

 private:
  FiberBlock() { getcontext(&start_); }

  void resume(Lane& lane) {
    if (lane.stack) {
      switch_stacks(scheduler_, lane.place);
      return;
    }
    lane.stack = std::make_unique_for_overwrite<Lane::Stack>();
    start_.uc_stack = {.ss_sp = lane.stack->data(), .ss_size = lane.stack->size()};
    makecontext(&start_, [] { of_this_thread().run_lane(); }, 0);
    start_stack(scheduler_, start_);
  }

  // A fiber serves block after block. An exception cannot leave the stack that it was thrown on.
  void run_lane() {
    while (true) {
      try {
        (*body_)(FiberThread(*this, running_));
      } catch (...) {
        failure_ = std::current_exception();
      }
      // Unwinding leaves AddressSanitizer's marks on this stack, so a failure retires it.
      stop_at(failure_ ? Stop::Failure : Stop::End);
    }
  }

  // Up to its next barrier or its end.
  Stop run_warp(int first) {
    const std::span<Lane> warp = std::span(lanes).subspan(first, kWarp);
    while (true) {
      for (running_ = first; running_ < first + kWarp; ++running_) {
        resume(lanes[running_]);
        if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
      }
      const Stop stop = warp[0].stop;
      if (std::ranges::count(warp, stop, &Lane::stop) != kWarp) {
        throw std::logic_error("only some lanes of a warp reach a shuffle or a barrier");
      }
      if (stop != Stop::Shuffle) return stop;
      for (int i = 0; i < kWarp; ++i) warp[i].received = warp[i ^ warp[i].distance].offered;
    }
  }

  const std::function<void(FiberThread)>* body_ = nullptr;
  ucontext_t start_{};
  Place scheduler_{};
  int running_ = 0;
  std::exception_ptr failure_;
};

std::int64_t FiberThread::block_index() const { return block_->index; }

int FiberThread::block_size() const { return block_->size; }

Pair FiberThread::shuffle_xor(Pair values, int distance) const {
  FiberBlock::Lane& lane = block_->lanes[index_];
  lane.offered = values;
  lane.distance = distance;
  block_->stop_at(FiberBlock::Stop::Shuffle);
  return lane.received;
}

void FiberThread::barrier() const { block_->stop_at(FiberBlock::Stop::Barrier); }

Pair* FiberThread::shared_pairs() const { return block_->shared.data(); }

void run_grid(std::int64_t blocks, int lanes, const std::function<void(FiberThread)>& body) {
  if (blocks > 0 && (lanes < kWarp || lanes > kMostLanes || lanes % kWarp != 0)) {
    throw std::logic_error("a block must have from 1 to 16 whole warps");
  }
  for (std::int64_t block = 0; block < blocks; ++block) {
    FiberBlock::of_this_thread().run(block, lanes, body);
  }
}

}  // namespace tactus::test
