#include "tactus/ops/shared_prefixes.h"

#include "ops/comparison.h"
#include "support/branching.h"
#include "tactus/ops/attention.h"

namespace tactus::test {

TEST_CASE("neighbours that begin alike have those tokens once") {
  using Numbers = std::vector<std::int64_t>;
  // The fifth goes on from the first, and the last is no neighbour of those that begin as it does.
  const Batch batch =
      batch_of_sequences({{1, 2, 3}, {1, 2, 4}, {}, {1}, {1, 2, 3, 3}, {2}, {1, 2}});
  const ops::SharedPrefixes prefixes(batch.at("input_ids"), batch.offsets);
  CHECK(prefixes.shares_any());
  CHECK(prefixes.rows() == Numbers{0, 1, 2, 0, 1, 3, 0, 0, 1, 2, 4, 5, 6, 7});
  CHECK(prefixes.parents() == Numbers{-1, 0, 1, 1, 2, -1, -1, 6});
  CHECK(prefixes.positions() == Numbers{0, 1, 2, 2, 3, 0, 0, 1});
  CHECK(prefixes.own_offsets() == Numbers{0, 3, 4, 4, 4, 5, 6, 8});
  CHECK(prefixes.expand(prefixes.contract(batch.at("input_ids"))).equal(batch.at("input_ids")));

  CHECK_FALSE(ops::SharedPrefixes(at::tensor({1, 2, 2, 1}, at::kLong), {0, 2, 4}).shares_any());
  CHECK_THROWS_WITH(ops::SharedPrefixes(batch.at("input_ids"), {0, 3}),
                    "SharedPrefixes: expected offsets that rise from 0 to 14");
}

TEST_CASE("the CPU's attention over a trie is that of its whole sequences") {
  at::manual_seed(0);
  const std::uint32_t seed = GENERATE(range(0U, 8U));
  CAPTURE(seed);
  // Some branches are longer than the kernel's bands.
  const Batch batch = branching_batch(seed, 7, seed % 2 == 0 ? 6 : 100, 50);
  const ops::SharedPrefixes prefixes(batch.at("input_ids"), batch.offsets);
  REQUIRE(prefixes.shares_any());
  const ops::HeadCounts heads(2, seed % 3 == 0 ? 2 : 1);
  const std::vector<double> slopes = seed % 4 < 2 ? std::vector<double>() : ops::alibi_slopes(2);
  const std::array<std::optional<std::int64_t>, 8> windows = {{{}, {}, {}, 70, 0, 5, 2, {}}};
  const at::Tensor qkv = at::randn({std::ssize(prefixes.parents()), heads.total() * 8});
  Comparison{seed % 4 == 1 ? Precision::Bf16 : Precision::Fp32, {"FusedAttention"}}.check(
      [&](const Tensors& in) {
        return ops::attention(in[0], prefixes, heads, slopes, {windows.at(seed), true});
      },
      {qkv});
  CHECK_THROWS_WITH(ops::attention(qkv, prefixes, heads, slopes, {}),
                    "attention: expected a causal mask for shared prefixes");
}

}  // namespace tactus::test
