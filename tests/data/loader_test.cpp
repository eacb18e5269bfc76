#include "data/loader.h"

#include <numeric>
#include <set>
#include <thread>

#include "data/permutation.h"
#include "datasets/held_out.h"
#include "support/toys.h"
#include "tactus/data/token_dataset.h"

namespace tactus::test {
namespace {

using Indices = std::vector<std::int64_t>;

Indices epoch_order(const detail::Sampler& sampler, std::int64_t epoch) {
  Indices order;
  for (detail::DataPosition at{.epoch = epoch}; at.epoch == epoch;) {
    const detail::BatchPlan plan = sampler.plan(at);
    order.insert(order.end(), plan.indices.begin(), plan.indices.end());
    at = plan.next;
  }
  return order;
}

}  // namespace

TEST_CASE("a permutation takes every index once, and favours no place") {
  for (const std::int64_t size : {1, 2, 3, 4, 5, 16, 17, 1000}) {
    std::set<std::int64_t> seen;
    for (std::int64_t i = 0; i < size; ++i) {
      seen.insert(detail::Permutation(size, RandomKey(size))[i]);
    }
    CHECK(std::ssize(seen) == size);
    CHECK(*seen.rbegin() == size - 1);
  }
  std::vector<int> first(10);
  for (int key = 0; key < 10'000; ++key) ++first.at(detail::Permutation(10, RandomKey(0)[key])[0]);
  for (const int count : first) CHECK_THAT(count, WithinAbs(1000, 120));
}

TEST_CASE("the order depends on the seed and the epoch, not on the batch size") {
  const auto data = std::make_shared<Points>(50);
  const Indices order = epoch_order({data, 8, true, RandomKey(1)}, 0);
  CHECK(order.size() == 50);
  CHECK(order == epoch_order({data, 3, true, RandomKey(1)}, 0));
  CHECK(order != epoch_order({data, 8, true, RandomKey(1)}, 1));
  CHECK(order != epoch_order({data, 8, true, RandomKey(2)}, 0));
  CHECK(std::ranges::is_sorted(epoch_order({data, 8, false, RandomKey(1)}, 0)));
}

TEST_CASE("a token budget fills each batch, and lets an oversized sample through alone") {
  const auto data = std::make_shared<TokenDataset>();
  for (const int length : {4, 6, 3, 20, 5}) {
    data->add(Sample::framed(Frame::of_bert(SpecialTokens().start, SpecialTokens().separator),
                             std::vector<TokenId>(length - 2)));
  }
  const detail::Sampler sampler{data, BatchSize::tokens(10), false, RandomKey(1)};
  CHECK(sampler.plan({}).indices == Indices{0, 1});
  CHECK(sampler.plan({.sample = 2}).indices == Indices{2});
  CHECK(sampler.plan({.sample = 3}).indices == Indices{3});
  CHECK(sampler.batches_in_epoch(0) == 4);
}

TEST_CASE("bucketing and drop_last give each sample once, from any place in an epoch") {
  const auto data = std::make_shared<TokenDataset>();
  for (int i = 0; i < 1003; ++i) {
    data->add(Sample::framed(Frame::of_bert(SpecialTokens().start, SpecialTokens().separator),
                             std::vector<TokenId>(RandomKey(3)[i].below(40))));
  }
  const BatchSize size = GENERATE(BatchSize(4), BatchSize::tokens(100));
  const bool drop_last = GENERATE(false, true);
  const bool by_length = GENERATE(false, true);
  CAPTURE(size.count, drop_last, by_length);
  const auto fresh = [&] {
    return detail::Sampler{data, size, true, RandomKey(1), 0, 1, drop_last, by_length};
  };

  const detail::Sampler sampler = fresh();
  std::vector<std::int64_t> shortest;
  std::int64_t spread = 0;
  for (detail::DataPosition at; at.epoch == 0; at = sampler.plan(at).next) {
    const detail::BatchPlan plan = sampler.plan(at);
    REQUIRE(plan.indices == fresh().plan(at).indices);
    REQUIRE((size.in_tokens ? plan.tokens : std::ssize(plan.indices)) <= size.count);
    Indices lengths = plan.indices;
    for (std::int64_t& each : lengths) each = data->tokens_in(each);
    shortest.push_back(std::ranges::min(lengths));
    spread += std::ranges::max(lengths) - shortest.back();
  }
  CHECK(std::ssize(shortest) == sampler.batches_in_epoch(0));
  CHECK((spread < std::ssize(shortest)) == by_length);
  CHECK_FALSE(std::ranges::is_sorted(std::span(shortest).first(20)));

  const Indices order = epoch_order(sampler, 0);
  CHECK(std::set(order.begin(), order.end()).size() == order.size());
  CHECK((order.size() < 1003) == drop_last);
  CHECK(order.size() >= (size.in_tokens ? 990 : 1000));
  CHECK(order != epoch_order(sampler, 1));
}

TEST_CASE("background threads prepare the same batches as the caller would") {
  const detail::Sampler sampler{std::make_shared<Points>(10), 4, true, RandomKey(1)};
  const auto caller = std::this_thread::get_id();
  detail::Loader loader(
      sampler,
      [&](Batch& batch) {
        batch.per_sample["elsewhere"] = at::scalar_tensor(std::this_thread::get_id() != caller);
      },
      GENERATE(1, 3));

  // In order over an epoch's edge, then far ahead, then back.
  for (const detail::DataPosition at :
       std::vector<detail::DataPosition>{{0, 0}, {0, 4}, {0, 8}, {1, 0}, {1'000'000, 4}, {0, 4}}) {
    const auto [batch, samples, tokens, completes_epoch] =
        loader.batch_at({.now = {.epoch = at.epoch, .sample_in_epoch = at.sample}});
    const Batch expected = sampler.load(sampler.plan(at));
    CHECK(batch.at("index").equal(expected.at("index")));
    CHECK(std::ranges::equal(batch.keys, expected.keys));
    CHECK(completes_epoch == (at.sample == 8));
    CHECK(batch.at("elsewhere").item<bool>());
  }
}

TEST_CASE("an error on a loader thread reaches the caller") {
  detail::Loader loader(
      {std::make_shared<Points>(10), 4, true, RandomKey(1)},
      [](Batch&) { throw Error("bad sample"); }, 2);
  CHECK_THROWS_WITH(loader.batch_at({}), "bad sample");
}

TEST_CASE("held-out samples and the rest have none in common") {
  const detail::DatasetSplit split = detail::hold_out(std::make_shared<Points>(20), 0.25);
  Indices all(15);
  std::iota(all.begin(), all.end(), 0);
  const at::Tensor both = at::cat({split.rest->load(all).at("index"),
                                   split.held_out->load(std::span(all).first(5)).at("index")});
  CHECK(split.rest->size() == 15);
  CHECK(std::get<0>(both.sort()).equal(at::arange(20)));
}

}  // namespace tactus::test
