#include "ops/graphs.h"

#include "ops/comparison.h"
#include "tactus/ops/activation.h"

namespace tactus::test {
namespace {

// Bias + GELU over one sequence, through a GraphCache.
struct GraphedGelu {
  at::Tensor run(const at::Tensor& x, const std::function<void(const at::Tensor&)>& also = {}) {
    const ops::Sequences sequences = {0, x.size(0)};
    const ops::DropoutSites dropouts(std::vector(x.size(0), RandomKey(1)), x.device());
    const auto layers = [&](const at::Tensor& padded, const ops::Sequences&,
                            const ops::DropoutSites&) {
      if (also) also(padded);
      return ops::bias_gelu(padded, bias);
    };
    return graphs.run({layers, x, sequences, dropouts, bias});
  }

  static at::Tensor input(std::int64_t rows) {
    return at::randn({rows, 8}, test_device()).requires_grad_();
  }

  at::Tensor bias = at::randn({8}, test_device()).requires_grad_();
  ops::GraphCache graphs;
};

}  // namespace

TEST_CASE(
    "a graph's layout covers its padding with short sequences, whose number is the bucket's") {
  std::map<std::int64_t, std::size_t> counts;
  for (std::int64_t tokens = 3; tokens < 40'000; tokens += 37) {
    std::vector<std::int64_t> offsets;
    for (std::int64_t i = 0; i <= 400; ++i) offsets.push_back(tokens * i / 400);
    const ops::GraphLayout layout{ops::Sequences(offsets)};
    const ops::Sequences padded(
        std::vector<std::int64_t>(layout.offsets.begin(), layout.offsets.end()));
    CAPTURE(tokens);
    REQUIRE(layout.tokens - tokens < std::max<std::int64_t>(128, tokens / 8));
    REQUIRE(std::equal(offsets.begin(), offsets.end(), layout.offsets.begin()));
    REQUIRE(layout.offsets.back() == layout.tokens);
    REQUIRE(padded.longest() <= layout.longest);
    REQUIRE(counts.try_emplace(layout.tokens, layout.offsets.size()).first->second ==
            layout.offsets.size());
  }
  CHECK(counts.size() < 60);
}

TEST_CASE_METHOD(OnEachGpu,
                 "graphs replay on new inputs and moved weights, and their gradients add up") {
  GraphedGelu gelu;
  at::Tensor expected = at::zeros_like(gelu.bias);
  int pass = 0;
  // The first bucket twice, another, the first again, and once more after the weights have moved.
  for (const std::int64_t rows : {100, 5, 130, 128, 7}) {
    if (++pass == 5) gelu.bias.set_data(gelu.bias.detach() + 1);
    const at::Tensor x = GraphedGelu::input(rows);
    const at::Tensor out = gelu.run(x);
    CHECK(routes_to(out) == std::set<std::string>{"Replayed"});
    out.sum().backward();

    const at::Tensor sum = (x + gelu.bias).detach().requires_grad_();
    at::gelu(sum).sum().backward();
    check_close(out, at::gelu(sum), 1e-5);
    check_close(x.grad(), sum.grad(), 1e-5);
    check_close(gelu.bias.grad(), expected += sum.grad().sum(0), 1e-5);
  }
}

TEST_CASE_METHOD(OnEachGpu, "a backward pass that another forward pass has overtaken is refused") {
  GraphedGelu gelu;
  const at::Tensor first = gelu.run(GraphedGelu::input(5));
  gelu.run(GraphedGelu::input(5));
  CHECK_THROWS_WITH(first.sum().backward(),
                    ContainsSubstring("with run.cuda_graphs, each forward pass"));
}

TEST_CASE_METHOD(OnEachGpu, "a pass without gradients is replayed, unless it would overtake one") {
  GraphedGelu gelu;
  const at::Tensor x = GraphedGelu::input(5);
  const auto without_gradients = [&] {
    const at::NoGradGuard no_gradients;
    return gelu.run(x.detach());
  };
  const at::Tensor first = gelu.run(x);
  CHECK_FALSE(without_gradients().defined());
  first.sum().backward();
  CHECK(without_gradients().equal(first));
}

TEST_CASE_METHOD(OnEachGpu, "graphs take a frozen input, and a parameter that they do not use") {
  GraphedGelu gelu;
  const at::Tensor unused = at::ones({8}, test_device()).requires_grad_();
  const at::Tensor x = GraphedGelu::input(5).detach();
  const auto layers = [&](const at::Tensor& padded, const ops::Sequences&,
                          const ops::DropoutSites&) { return ops::bias_gelu(padded, gelu.bias); };
  const Tensors parameters = {unused, gelu.bias};
  const ops::DropoutSites dropouts(std::vector(5, RandomKey(1)), x.device());
  gelu.graphs.run({layers, x, {0, 5}, dropouts, parameters}).sum().backward();
  CHECK_FALSE(unused.grad().defined());
  check_close(gelu.bias.grad(), at::gelu_backward(at::ones_like(x), x + gelu.bias).sum(0), 1e-5);
}

TEST_CASE_METHOD(OnEachGpu, "no capture is tried while an earlier pass's autograd graph lives") {
  GraphedGelu gelu;
  const at::Tensor kept = gelu.bias.sum();
  const ops::NoFallback no_fallback;
  CHECK_THROWS_WITH(gelu.run(GraphedGelu::input(5)), ContainsSubstring("kept without detach()"));
}

TEST_CASE_METHOD(OnEachGpu, "a capture that fails turns graphs off, and leaves the device usable") {
  GraphedGelu gelu;
  const auto read_on_host = [](const at::Tensor& x) { x.sum().item<double>(); };
  CHECK_FALSE(gelu.run(GraphedGelu::input(5), read_on_host).defined());
  CHECK_FALSE(ops::is_gpu_route_enabled(ops::Operation::Graphs));
  ops::enable_all_gpu_routes();

  CHECK(at::rand({8}, test_device()).max().item<double>() < 1);
  if (test_device().is_cuda()) ops::release_unused_gpu_memory();
}

}  // namespace tactus::test
