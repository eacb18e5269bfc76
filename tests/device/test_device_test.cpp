#include "support/toys.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/DeviceAccelerator.h>
#include <torch/optim/adam.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "device/test_device.h"
#include "ops/autocast.h"
#include "ops/cuda/launching.h"
#include "ops/generator.h"
#include "ops/reading.h"
#include "support/program.h"
#include "tactus/optim/torch_optimizer.h"

namespace tactus::test {
namespace {

struct WithTestDevice : Workspace {
  at::Tensor ones(at::IntArrayRef sizes, at::ScalarType type = at::kFloat) {
    return at::ones(sizes, at::device(gpu.device()).dtype(type));
  }

  static TrainerSetup training(std::shared_ptr<Model> model) {
    TrainerSetup setup = toy_setup();
    setup.model = std::move(model);
    setup.run.device = Device::Auto;
    return setup;
  }

  TestDevice gpu;
};

struct ForgetsToMove : Regression {
  TensorMap forward(const Batch& batch) override {
    return {{"y", Regression::forward(batch).at("y") + at::ones({batch.samples()})}};
  }
};

struct ReadsOnHost : Regression {
  TensorMap forward(const Batch& batch) override {
    return {{"y", Regression::forward(batch).at("y") + *batch.at("x").const_data_ptr<float>()}};
  }
};

}  // namespace

TEST_CASE_METHOD(WithTestDevice, "a model that forgets .to(device) is caught") {
  CHECK(fit(training(std::make_shared<Regression>())).at("hidden").device() == gpu.device());
  TrainerSetup on_cpu = training(std::make_shared<ForgetsToMove>());
  on_cpu.run.device = Device::Cpu;
  CHECK_NOTHROW(fit(on_cpu));
  CHECK_THROWS_WITH(fit(training(std::make_shared<ForgetsToMove>())),
                    ContainsSubstring("same device"));
}

TEST_CASE_METHOD(WithTestDevice, "an optimizer of LibTorch's trains on a device, and resumes") {
  const auto run = [](const fs::path& dir, Device device, std::int64_t crash = 99) {
    TrainerSetup setup = saving_setup(dir);
    setup.run.device = device;
    setup.optimizer = torch_optimizer<torch::optim::Adam>(torch::optim::AdamOptions(0.05));
    dynamic_cast<Regression&>(*setup.model).noisy = false;
    return fit(with(std::move(setup), crash_at(Event::BATCH_END, crash)));
  };
  const TensorMap whole = run("whole", Device::Cuda);
  check_all_close(whole, run("cpu", Device::Cpu), 1e-5);
  CHECK_THROWS_WITH(run("broken", Device::Cuda, 6), ContainsSubstring("crash"));
  CHECK(identical(run("broken", Device::Cuda), whole));
}

// It ends the program, so the next test runs it by name.
TEST_CASE_METHOD(WithTestDevice, "a model reads its batch through a pointer", "[.]") {
  TrainerSetup on_cpu = training(std::make_shared<ReadsOnHost>());
  on_cpu.run.device = Device::Cpu;
  fit(on_cpu);
  std::cerr << "the CPU let it pass\n";
  fit(training(std::make_shared<ReadsOnHost>()));
}

TEST_CASE_METHOD(Workspace, "a host read of a device's tensor is caught") {
  // So that the folder which it leaves behind goes with this one.
  const Outcome outcome =
      Program({"TMPDIR=" + fs::current_path().string(), binary_folder() / "tactus_tests",
               "a model reads its batch through a pointer"},
              "/usr/bin/env")
          .finish();
  CHECK(outcome.status == -SIGSEGV);
  CHECK_THAT(outcome.err,
             ContainsSubstring("the CPU let it pass\nthe host touched the test device's memory"));
}

TEST_CASE_METHOD(WithTestDevice, "the test device mixes devices only where CUDA does") {
  const at::Tensor x = ones({2, 2});
  const at::Tensor scalar = at::full({}, 3.0);
  const at::Tensor rows = at::tensor({1L, 0L});
  CHECK((x * scalar).sum().item<double>() == 12);
  CHECK(x.masked_fill(x > 0, scalar).sum().item<double>() == 12);
  CHECK(x.index({rows}).device() == gpu.device());
  CHECK(x.clone().index_put_({rows}, scalar).sum().item<double>() == 12);

  const at::Tensor y = at::ones({2, 2});
  CHECK_THROWS(x + y);
  CHECK_THROWS(x * at::ones({1}));
  CHECK_THROWS(scalar.clone().add_(x.sum()));
  CHECK_THROWS(x.mm(y));
  CHECK_THROWS(at::cat({x, y}));
  CHECK_THROWS(at::stack({x.sum(), scalar}));
  CHECK_THROWS(x.index_select(0, rows));
  CHECK_THROWS(x.masked_fill(y > 0, 0));
  CHECK_THROWS(at::embedding(x, rows));
  CHECK_THROWS(y.index({rows.to(gpu.device())}));
  CHECK_THROWS(x.clone().normal_(0, 1, at::detail::createCPUGenerator(1)));
  CHECK_THROWS(x.mm(ones({2, 2}, at::kBFloat16)));
  CHECK_THROWS_WITH(ops::cuda::data<float>(y), ContainsSubstring("a tensor that is on cpu"));
}

TEST_CASE_METHOD(WithTestDevice, "the test device counts what a GPU would hold, up to its limit") {
  constexpr std::int64_t kMatrix = std::int64_t{64} * 64 * 2;
  {
    const at::Tensor x = ones({64, 64}, at::kBFloat16);
    const at::Tensor view = x.unfold(0, 2, 2);
    CHECK(gpu.bytes() == kMatrix);
    // The host multiplies copies in fp32.
    const at::Tensor product = x.mm(x);
    CHECK(gpu.peak_bytes() == 2 * kMatrix);
    CHECK(product.cpu().eq(64).all().item<bool>());
    CHECK(at::mm(x, x, at::kFloat).scalar_type() == at::kFloat);
    CHECK(gpu.peak_bytes() == 4 * kMatrix);
  }
  CHECK(gpu.bytes() == 0);
  gpu.reset_peak();
  const at::Tensor grown = ones({1});
  CHECK(gpu.peak_bytes() == 512);
  CHECK(grown.resize_({256})[0].item<double>() == 1);
  CHECK(ops::gpu_memory(gpu.device()).allocated == 1024);

  gpu.set_limit(2048);
  CHECK_NOTHROW(ones({256}));
  CHECK_THROWS_AS(ones({257}), c10::OutOfMemoryError);
  CHECK_THROWS_AS(grown.nonzero().repeat({300, 1}), c10::OutOfMemoryError);
  CHECK(gpu.bytes() == 1024);
}

TEST_CASE_METHOD(WithTestDevice, "attention on the test device keeps no scores") {
  const auto attend = [](c10::Device device) {
    const at::Tensor x = at::arange(512, at::kFloat).sin().view({1, 1, 128, 4}).to(device);
    const at::Tensor bias = at::arange(128, at::kFloat).cos().view({1, 1, 1, 128}).to(device);
    x.requires_grad_();
    at::scaled_dot_product_attention(x, x, x, bias, 0, false, 0.3).square().sum().backward();
    return x.grad();
  };
  check_close(attend(gpu.device()), attend(at::kCPU), 1e-5);
  CHECK(gpu.peak_bytes() < std::int64_t{128} * 128 * 4);
}

TEST_CASE_METHOD(WithTestDevice, "the test device has CUDA's autocast") {
  const ops::AutocastScope autocast(gpu.device().type(), Precision::Bf16);
  const at::Tensor product = ones({2, 2}).mm(ones({2, 2}));
  CHECK(product.scalar_type() == at::kBFloat16);
  CHECK(product.tanh().scalar_type() == at::kBFloat16);
  for (const at::Tensor& wide : {product.softmax(1), product.sum(), product.exp(),
                                 at::layer_norm(product, {2}), product.atan2(ones({2, 2}))}) {
    CHECK(wide.scalar_type() == at::kFloat);
  }
  CHECK(at::ones({2, 2}).mm(at::ones({2, 2})).scalar_type() == at::kFloat);
}

TEST_CASE_METHOD(WithTestDevice, "a copy waits for the test device unless its memory is pinned") {
  const at::Tensor x = ops::upload(at::ones({3}), gpu.device());
  const ops::Reading sum(x.sum());
  const at::Tensor early = x.to(at::kCPU, at::kFloat, /*non_blocking=*/true);
  CHECK(early.isnan().all().item<bool>());
  const GpuTraffic queued = gpu.take_traffic();
  CHECK(queued.uploads == 1);
  CHECK(queued.waits == 0);
  CHECK(queued.all_library_calls() == 1);
  CHECK(sum.value() == 3);
  CHECK(early.equal(at::ones({3})));
  CHECK(gpu.take_traffic().waits == 0);

  at::ones({3}).to(gpu.device()).cpu();
  x.index({x > 0});
  CHECK(gpu.take_traffic().waits >= 3);
}

TEST_CASE_METHOD(WithTestDevice, "the test device draws from a generator of its own") {
  const at::Tensor hosts = ops::generator_state(at::kCPU);
  const auto draw = [&] {
    return at::dropout(at::rand({64}, gpu.device()), 0.5, /*train=*/true).cpu();
  };
  ops::seed_generator(gpu.device(), 5);
  const at::Tensor first = draw();
  const at::Tensor state = ops::generator_state(gpu.device());
  const at::Tensor second = draw();
  CHECK_FALSE(first.equal(second));
  ops::set_generator_state(gpu.device(), state);
  CHECK(draw().equal(second));
  CHECK(ops::generator_state(at::kCPU).equal(hosts));
}

TEST_CASE_METHOD(WithTestDevice, "autograd gives the test device a thread, whose calls count") {
  const at::Tensor x = ones({3}).requires_grad_();
  std::thread::id thread = std::this_thread::get_id();
  x.register_hook([&](const at::Tensor&) { thread = std::this_thread::get_id(); });
  (x.sin() + x).sum().backward();
  CHECK(thread != std::this_thread::get_id());
  CHECK(gpu.take_traffic().library_calls["cos"] == 1);
  check_close(x.grad(), at::ones({3}).cos() + 1, 1e-6);
}

TEST_CASE("LibTorch has an accelerator only while a test device lives") {
  CHECK_FALSE(at::getAccelerator());
  {
    TestDevice gpu;
    CHECK(at::getAccelerator() == gpu.device().type());
    CHECK(ops::gpu_count() == 1);
    CHECK_FALSE(ops::is_gpu(at::kCPU));
  }
  CHECK_FALSE(at::getAccelerator());
  CHECK(ops::gpu_count() == 0);
}

}  // namespace tactus::test
