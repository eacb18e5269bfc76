#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace tactus::ops::cpu {

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// How many threads work that begins here can use, which is one inside parallel work.
std::int64_t thread_count();

/// Splits [0, count) evenly over LibTorch's threads, unless it is smaller than `grain`.
void parallel_for(std::int64_t count, std::int64_t grain, const std::function<void(Range)>& body);

/// Runs jobs of uneven size, each thread taking the next when it is free.
void parallel_jobs(std::int64_t count, const std::function<void(std::int64_t job)>& body);

/// Splits a product's rows into jobs, so that a thread that is held up does not hold up the others.
/// With too few rows for that, `body` gets them all and is free to use every thread.
void parallel_bands(std::int64_t rows, const std::function<void(Range)>& body);

/// Splits rows over the threads, for work that also sums over them. `body` adds its rows' part
/// into a zeroed array as long as `sums`. The split depends on `rows` alone, so the rounding does
/// not vary with the threads.
void parallel_sum(std::int64_t rows, std::span<float> sums,
                  const std::function<void(Range, float* partial)>& body);

/// The same, in a given number of parts.
void parallel_sum(std::int64_t rows, std::int64_t parts, std::span<float> sums,
                  const std::function<void(Range, float* partial)>& body);

/// Fewer rows than this are not worth waking a thread for.
inline constexpr std::int64_t kRowGrain = 32;

}  // namespace tactus::ops::cpu
