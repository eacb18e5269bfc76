#include "ops/arguments.h"
#include "ops/comparison.h"
#include "ops/cpu/weights.h"

namespace tactus::test {

TEST_CASE("a product of some rows equals LibTorch's, and writes nothing beside its result") {
  at::manual_seed(0);
  const std::int64_t rows = GENERATE(7, 8, 13, 17, 41, 128);
  const std::int64_t depth = GENERATE(5, 131);
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const bool accumulates = GENERATE(false, true);
  CAPTURE(rows, depth, type, accumulates);
  const at::Tensor x = at::randn({rows, depth + 3});
  const at::Tensor weights = at::randn({149, depth}).to(type);
  const at::Tensor before = at::randn({rows + 1, 160});
  const at::Tensor expected = before.to(at::kDouble);
  expected.slice(0, 0, rows)
      .slice(1, 4, 153)
      .addmm_(x.slice(1, 3).to(at::kDouble), weights.to(at::kDouble).t(), accumulates ? 1 : 0);
  for_each_instruction_set([&] {
    const at::Tensor out = before.clone();
    ops::cpu::times_weights(
        ops::matrix(x).slice(3, depth), ops::mixed(weights).t(),
        ops::matrix(out).some_rows(0, rows).slice(4, 149),
        accumulates ? ops::cpu::Output::Accumulate : ops::cpu::Output::Overwrite);
    check_close(out, expected.to(at::kFloat), 1e-5);
  });
}

}  // namespace tactus::test
