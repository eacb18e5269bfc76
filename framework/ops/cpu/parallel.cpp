#include "ops/cpu/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace tactus::ops::cpu {

std::int64_t thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void parallel_for(std::int64_t count, std::int64_t grain, const std::function<void(Range)>& body) {
  at::parallel_for(0, count, grain,
                   [&](std::int64_t begin, std::int64_t end) { body({begin, end}); });
}

void parallel_jobs(std::int64_t count, const std::function<void(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  parallel_for(count, 1, [&](Range) {
    for (std::int64_t job = next++; job < count; job = next++) body(job);
  });
}

void parallel_bands(std::int64_t rows, const std::function<void(Range)>& body) {
  // Each band reads the whole second factor, which fewer rows would not pay for.
  constexpr std::int64_t kFewest = 32;
  constexpr std::int64_t kMost = 256;
  const std::int64_t threads = thread_count();
  if (threads == 1 || rows < kMost * threads) {
    body({0, rows});
    return;
  }
  // The bands shrink, so that the threads finish together.
  std::vector<Range> bands;
  for (std::int64_t first = 0; first < rows; first = bands.back().end) {
    const std::int64_t share = (rows - first) / (2 * threads) / kFewest * kFewest;
    bands.push_back({first, std::min(rows, first + std::clamp(share, kFewest, kMost))});
  }
  parallel_jobs(std::ssize(bands), [&](std::int64_t job) { body(bands[job]); });
}

void parallel_sum(std::int64_t rows, std::span<float> sums,
                  const std::function<void(Range, float*)>& body) {
  constexpr std::int64_t kMostParts = 64;
  parallel_sum(rows, std::clamp<std::int64_t>(rows / kRowGrain, 1, kMostParts), sums, body);
}

void parallel_sum(std::int64_t rows, std::int64_t parts, std::span<float> sums,
                  const std::function<void(Range, float*)>& body) {
  std::vector<float> partials(parts * sums.size());
  parallel_jobs(parts, [&](std::int64_t part) {
    body({rows * part / parts, rows * (part + 1) / parts}, partials.data() + (part * sums.size()));
  });
  std::ranges::fill(sums, 0.0F);
  for (std::int64_t part = 0; part < parts; ++part) {
    const float* const partial = partials.data() + (part * sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += partial[i];
  }
}

}  // namespace tactus::ops::cpu
