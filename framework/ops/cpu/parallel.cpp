#include "tactus/ops/cpu/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace tactus::ops::cpu {

std::int64_t thread_count() { return at::get_num_threads(); }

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
