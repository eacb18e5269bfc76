#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

#include "ops/comparison.h"
#include "ops/cpu/parallel.h"
#include "tactus/ops/linear.h"

namespace tactus::test {

TEST_CASE("the bands of a product cover each row once") {
  const std::int64_t rows = GENERATE(0, 1, 511, 512, 1023, 5000);
  std::vector<int> visits(rows);
  std::atomic<int> bands = 0;
  ops::cpu::parallel_bands(rows, [&](ops::cpu::Range band) {
    for (std::int64_t row = band.begin; row < band.end; ++row) ++visits.at(row);
    ++bands;
  });
  CHECK(std::ranges::count(visits, 1) == rows);
  const std::int64_t threads = at::get_num_threads();
  CHECK((bands > 1) == (threads > 1 && rows >= 256 * threads));
}

TEST_CASE("linear matches its reference where its products are large") {
  if (takes_gpu_path()) SKIP("it is about the CPU's kernels");
  // The first sizes give the result and the weight bands. The second go to MKL on Intel.
  const auto [rows, in_width, out_width] =
      GENERATE(table<int, int, int>({{531, 9, 515}, {133, 131, 129}}));
  at::manual_seed(0);
  Comparison{.on_cpu = {"FusedLinear"}}.check(
      [](const Tensors& in) { return ops::linear(in[0], in[1], in[2]); },
      {at::randn({rows, in_width}), at::randn({out_width, in_width}), at::randn({out_width})});
}

}  // namespace tactus::test
