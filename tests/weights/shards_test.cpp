#include "weights/shards.h"

#include "checkpoint/parts_folder.h"
#include "support/tensors.h"
#include "weights/lazy_tensor.h"

namespace tactus::test {

TEST_CASE("the parts of any layout make the whole again") {
  const at::Tensor whole = at::randn({6, 10});
  std::vector<detail::Shard> shards;
  // Two packed sections of columns are halved, and then the rows are cut unevenly.
  for (const std::int64_t half : {0, 1}) {
    const detail::Layout columns =
        detail::Layout(whole.sizes()).narrowed(1, {{3 * half, 3}, {6 + (2 * half), 2}});
    for (const detail::Range rows : {detail::Range{0, 4}, {4, 2}, {6, 0}}) {
      const detail::Layout layout = columns.narrowed(0, {rows});
      const at::Tensor part = at::empty(layout.shape());
      layout.copy_into(part, detail::lazily_as(whole, at::kFloat));
      const at::Tensor own = whole.narrow(0, rows.first, rows.count);
      CHECK(part.equal(at::cat({own.narrow(1, 3 * half, 3), own.narrow(1, 6 + (2 * half), 2)}, 1)));
      std::ranges::copy(layout.shards_of(part), std::back_inserter(shards));
    }
  }
  REQUIRE(detail::make_a_whole(shards));
  CHECK(detail::materialized(detail::assembled(shards)).equal(whole));
}

TEST_CASE("shards with a gap, an overlap or a wrong place make no whole") {
  const detail::Shard first{{4}, {0}, at::ones({2})};
  CHECK(detail::make_a_whole({first, {{4}, {2}, at::ones({2})}}));
  CHECK_FALSE(detail::make_a_whole({first}));
  CHECK_FALSE(detail::make_a_whole({first, {{4}, {1}, at::ones({2})}}));
  CHECK_FALSE(detail::make_a_whole({first, {{4}, {3}, at::ones({2})}}));
  CHECK_FALSE(detail::make_a_whole({first, {{5}, {2}, at::ones({2})}}));
}

TEST_CASE_METHOD(Workspace,
                 "a part that has failed or is late keeps a checkpoint from its commit") {
  fs::create_directory("parts");
  fs::create_directory("target");
  const detail::ExpectedParts expected{"parts", 2, std::chrono::milliseconds(20)};
  CHECK_THROWS_WITH(detail::collect_parts(expected, "target"), "rank 1 did not write its part");

  const detail::Snapshot diverged{.finite = {{"weight", at::full({2}, NAN)}}};
  CHECK_THROWS(detail::write_part(diverged, 1, "parts"));
  CHECK_THROWS_WITH(detail::collect_parts(expected, "target"),
                    ContainsSubstring("rank 1: weight is not finite"));
}

}  // namespace tactus::test
