#include <numeric>

#include "distributed/full_sharding.h"
#include "distributed/replicas.h"
#include "support/small_bert.h"

namespace tactus::test {
namespace {

// Rank 0 of two, whose partner has nothing to add. It notes when it is asked to.
class LonelyGroup : public detail::ProcessGroup {
 public:
  explicit LonelyGroup(Strings& log) : log_(log) { placement_ = {.rank = 0, .size = 2}; }

  Wait sum(const at::Tensor& tensor, int receiver) override {
    log_.push_back(std::format("send {} to {}", tensor.numel(), receiver));
    return [] {};
  }

 private:
  Strings& log_;
};

// Rank 0 of four, of which each of the others has a little to add, and the same rows.
class CrowdedGroup : public detail::ProcessGroup {
 public:
  CrowdedGroup() { placement_ = {.rank = 0, .size = 4}; }

  Wait sum(const at::Tensor& tensor, int /*receiver*/) override {
    for (int other = 1; other < size(); ++other) tensor.add_(0x1p-9);
    return [] {};
  }
  Wait all_gather(const at::Tensor& all) override {
    gathered_bytes += all.nbytes();
    all.copy_(all[0].clone());
    return [] {};
  }

  std::size_t gathered_bytes = 0;
};

}  // namespace

TEST_CASE("gradients in bf16 are rounded once, however many processes and rounds add to them") {
  const int rounds = GENERATE(1, 3);
  const at::Tensor parameter = at::ones({2, 2}, at::kBFloat16).requires_grad_();
  detail::GradientExchange exchange(
      std::make_shared<CrowdedGroup>(),
      detail::make_buckets({{"matrix", parameter}}, detail::Sharing::None, 4, 100),
      {.has_rounds = rounds > 1});
  for (int round = 0; round < rounds; ++round) {
    if (round == 0) parameter.mutable_grad() = at::ones_like(parameter);
    exchange.send(0, 1);
  }
  exchange.finish();
  // Each term alone is a quarter of the last bit of 1, and would be lost.
  CHECK(parameter.grad().scalar_type() == at::kBFloat16);
  CHECK(parameter.grad().equal(at::full_like(parameter, rounds == 1 ? 1 + 0x1p-7 : 1 + 0x1p-6)));
}

TEST_CASE("stage 3 gathers a block in the precision of its matmuls") {
  const auto [precision, type] =
      GENERATE(table<Precision, at::ScalarType>({{Precision::Fp32, at::kFloat},
                                                 {Precision::Bf16, at::kBFloat16},
                                                 {Precision::Fp16, at::kHalf}}));
  const auto group = std::make_shared<CrowdedGroup>();
  const detail::Mesh mesh(group);
  const at::Tensor matrix = at::empty({8, 3}).requires_grad_();
  const std::vector<detail::NamedParameter> block = {{"matrix", matrix}};
  detail::FullSharding sharding(
      {mesh, std::make_shared<detail::TensorParallel>(mesh), detail::Partition(mesh), block},
      {.blocks = {block}}, 1000, precision);
  const at::Tensor share = at::randn({2, 3});
  matrix.set_data(share);
  {
    const detail::Parallelism::Scope scope(sharding,
                                           detail::Parallelism::Passes::ForwardAndBackward);
    const at::Tensor whole = sharding.fetch(0, matrix);
    CHECK(whole.scalar_type() == type);
    CHECK(whole.equal(share.to(type).repeat({4, 1})));
    CHECK(group->gathered_bytes == whole.nbytes());
    CHECK(matrix.scalar_type() == at::kFloat);
  }
  CHECK(matrix.equal(share));
}

TEST_CASE_METHOD(SmallBert, "processes split a batch by tokens, and take each sample once") {
  const std::int64_t size = GENERATE(1, 2, 50);
  const int processes = GENERATE(2, 3, 7);
  detail::Sampler sampler{data, size, true, RandomKey(1), 0, processes};
  const detail::BatchPlan plan = sampler.plan({});
  std::vector<std::int64_t> taken;
  for (sampler.rank = 0; sampler.rank < processes; ++sampler.rank) {
    std::ranges::copy(sampler.share_of(plan), std::back_inserter(taken));
    CHECK(std::abs(sampler.load(plan).tokens() - (plan.tokens / processes)) <= 32);
  }
  CHECK(taken == plan.indices);
}

TEST_CASE(
    "buckets leave during the backward pass, and ZeRO 2 keeps only a process's own gradients") {
  const int stage = GENERATE(0, 2);
  Strings log;
  const std::vector<detail::NamedParameter> parameters = {
      {"first", at::ones({5}).requires_grad_()},
      {"last", at::ones({4}).requires_grad_()},
      {"unused", at::ones({0}).requires_grad_(false)}};
  const detail::Mesh mesh(std::make_shared<LonelyGroup>(log));
  detail::Replicas replicas(
      {mesh, std::make_shared<detail::TensorParallel>(mesh), detail::Partition(mesh), parameters},
      {.sharing = stage > 0 ? detail::Sharing::ByOwner : detail::Sharing::None,
       .shares_gradients = stage == 2,
       .bucket_bytes = 20});
  const at::Tensor hidden = parameters[0].tensor.sum();
  hidden.register_hook([&](const at::Tensor&) { log.emplace_back("backward reaches first"); });

  replicas.begin_backward(/*is_last_pass=*/true);
  (hidden * parameters[1].tensor.sum()).backward();
  replicas.end_pass();
  CHECK(replicas.finish_gradients(1) == std::vector<double>{1, 1, 0});
  CHECK(log == (stage == 0 ? Strings{"send 4 to -1", "backward reaches first", "send 5 to -1"}
                           : Strings{"send 4 to 1", "backward reaches first", "send 5 to 0"}));
  CHECK(parameters[0].tensor.grad().equal(at::full({5}, 4.0)));
  CHECK(parameters[1].tensor.grad().defined() == (stage == 0));
  CHECK_FALSE(parameters[2].tensor.grad().defined());
}

}  // namespace tactus::test
