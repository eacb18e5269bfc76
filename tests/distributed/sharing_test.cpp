#include <numeric>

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

}  // namespace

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
