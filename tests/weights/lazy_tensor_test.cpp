#include "support/tensors.h"

#include "support/workspace.h"
#include "tactus/core/files.h"
#include "tactus/weights/safetensors.h"
#include "weights/lazy_tensor.h"

namespace tactus::test {

using namespace detail;

TEST_CASE("a lazy tensor reads only the rows that are wanted, a piece at a time") {
  const at::Tensor values = at::randn({3000, 1000});
  std::int64_t read = 0;
  std::int64_t most = 0;
  const at::Tensor lazy =
      lazy_tensor(values.sizes(), at::kFloat, [&](std::int64_t first, std::int64_t count) {
        read += count;
        most = std::max(most, count);
        return values.narrow(0, first, count);
      });
  CHECK(rows_of(lazy, 7, 2).equal(values.narrow(0, 7, 2)));
  CHECK(read == 2);
  CHECK(materialized(lazily_as(lazy, at::kBFloat16)).equal(values.to(at::kBFloat16)));
  CHECK(most < 1500);
}

TEST_CASE("a lazy tensor that was widened is known to narrow exactly, without reading it") {
  const at::Tensor values = at::randn({4, 4}).to(at::kBFloat16);
  int reads = 0;
  const at::Tensor stored =
      lazy_tensor(values.sizes(), at::kBFloat16, [&](std::int64_t first, std::int64_t count) {
        ++reads;
        return values.narrow(0, first, count);
      });
  CHECK(is_exact_in(lazily_as(stored, at::kFloat), at::kBFloat16));
  CHECK(reads == 0);

  const at::Tensor wide = values.to(at::kFloat);
  CHECK(is_exact_in(wide, at::kBFloat16));
  wide[3][3] = 0.1;
  CHECK_FALSE(is_exact_in(lazily_as(wide, at::kFloat), at::kBFloat16));
}

TEST_CASE("a view of a lazy tensor is not taken for the tensor") {
  const at::Tensor lazy = lazily_as(at::randn({4, 4}), at::kFloat);
  CHECK(is_lazy(lazy.detach()));
  CHECK_THROWS(copy_values(at::empty({4, 4}), lazy.t()));
  CHECK_THROWS(copy_values(at::empty({2, 4}), lazy.narrow(0, 2, 2)));
}

TEST_CASE_METHOD(Workspace, "safetensors that are read lazily are written to the same bytes") {
  write_safetensors("first", {{"matrix", at::randn({2100, 1000}).to(at::kHalf)},
                              {"cube", at::arange(24).view({2, 3, 4})},
                              {"empty", at::zeros({0, 3})},
                              {"vector", at::randn({5})},
                              {"scalar", at::scalar_tensor(3)}});
  const TensorMap lazy = read_safetensors_lazily("first");
  CHECK(is_lazy(lazy.at("matrix")));
  write_safetensors("second", lazy);
  CHECK((read_file("first") == read_file("second")));
}

}  // namespace tactus::test
