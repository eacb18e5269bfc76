// As train/gpu_traffic_test.cpp does for BERT. These need the test device, since the plain emulator
// cannot tell where a frozen weight is.
#include "device/test_device.h"
#include "support/small_decoder.h"
#include "tactus/algorithms/gradient_clipping.h"

namespace tactus::test {
namespace {

struct CountedDecoder : SmallDecoderIn<Workspace> {
  // Of the second step: from its start to that of the third, or its two passes alone.
  GpuTraffic traffic_of(TrainerSetup made, bool of_passes = false) {
    made.run.device = Device::Cuda;
    made.train.max_duration = "3ba";
    made.algorithms.push_back(std::make_shared<GradientClipping>());
    const Event first = of_passes ? Event::BEFORE_FORWARD : Event::BEFORE_DATALOADER;
    const Event last = of_passes ? Event::AFTER_BACKWARD : Event::BEFORE_DATALOADER;
    GpuTraffic traffic;
    const auto take = [&](const State&, Control&) { traffic = device.take_traffic(); };
    made.callbacks = {at_event(first, 1, take), at_event(last, of_passes ? 1 : 2, take)};
    fit(std::move(made));
    return traffic;
  }

  static int launches_in(const GpuTraffic& traffic) {
    return traffic.kernels + traffic.all_library_calls();
  }

  TestDevice device;
};

}  // namespace

TEST_CASE_METHOD(CountedDecoder,
                 "a decoder's layer uploads nothing, and makes at most 50 launches") {
  using enum Tuning;
  const auto [name, tuning, launches] = GENERATE(table<std::string, Tuning, int>({
      {"llama", Full, 29},
      {"llama", FullInBf16, 25},
      {"llama", Lora, 49},
      {"qwen2", Lora, 49},
      {"qwen3", Full, 31},
      {"qwen3", Lora, 49},
      {"gpt2", Full, 40},
      {"gpt2", FullInBf16, 36},
      {"gpt2", Lora, 48},
  }));
  CAPTURE(name, tuning);
  const GpuTraffic two_layers = traffic_of(decoder_setup(name, tuning, 2), /*of_passes=*/true);
  const GpuTraffic three_layers = traffic_of(decoder_setup(name, tuning, 3), /*of_passes=*/true);
  CHECK(three_layers.waits == 0);
  CHECK(three_layers.uploads == two_layers.uploads);
  CHECK(launches_in(three_layers) - launches_in(two_layers) == launches);
}

TEST_CASE_METHOD(CountedDecoder, "a decoder's step never waits, and is as short as it was") {
  using enum Tuning;
  const auto [name, tuning, uploads, launches] = GENERATE(table<std::string, Tuning, int, int>({
      {"llama", Full, 6, 126},
      {"llama", Lora, 6, 161},
      {"qwen3", FullInBf16, 6, 135},
      {"gpt2", Lora, 8, 157},
  }));
  CAPTURE(name, tuning);
  const GpuTraffic traffic = traffic_of(decoder_setup(name, tuning));
  CHECK(traffic.waits == 0);
  CHECK(traffic.uploads == uploads);
  CHECK(launches_in(traffic) == launches);
}

TEST_CASE_METHOD(CountedDecoder, "with CUDA graphs, a decoder's layers are two launches") {
  const std::string name = GENERATE("llama", "qwen3", "gpt2");
  const Tuning tuning = GENERATE(Tuning::Full, Tuning::Lora);
  CAPTURE(name, tuning);
  const auto traffic_with = [&](std::int64_t layers) {
    TrainerSetup made = decoder_setup(name, tuning, layers);
    made.run.cuda_graphs = true;
    return traffic_of(made, /*of_passes=*/true);
  };
  const GpuTraffic one_layer = traffic_with(1);
  const GpuTraffic two_layers = traffic_with(2);
  CHECK(two_layers.graph_captures == 0);
  CHECK(two_layers.graph_replays == 2);
  CHECK(two_layers.waits == 0);
  CHECK(two_layers.uploads == one_layer.uploads);
  CHECK(launches_in(two_layers) == launches_in(one_layer));
}

TEST_CASE_METHOD(CountedDecoder,
                 "a decoder gets the reference's gradients on a GPU, with graphs and without") {
  const std::string name = GENERATE("llama", "qwen2", "qwen3", "gpt2");
  const Tuning tuning = GENERATE(Tuning::FullInBf16, Tuning::Lora);
  CAPTURE(name, tuning);
  has_attention_dropout = false;
  // Of the second step, which a graph replays on other sequences than it was captured with.
  const auto gradients = [&](const std::function<void(RunOptions&)>& choose) {
    TrainerSetup made = decoder_setup(name, tuning);
    made.train.max_duration = "2ba";
    made.train.microbatch_size = 2;
    made.optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 0});
    choose(made.run);
    // Sharp attention, which positions matter to, and adapters that do something.
    made.algorithms.push_back(std::make_shared<Meddler>(Event::FIT_START, [](State& state) {
      for (const auto& [path, weight] : state.model().unique_parameters()) {
        if (weight.dim() < 2) continue;
        const at::Tensor values = (at::arange(weight.numel()).square() % 61 - 30) / 256.0;
        weight.detach().copy_(values.view(weight.sizes()));
      }
    }));
    Trainer(made).fit();
    TensorMap found;
    for (const auto& [path, weight] : made.model->unique_parameters()) {
      if (weight.requires_grad()) found[path] = weight.grad().to(at::kCPU, at::kFloat);
    }
    return found;
  };
  const TensorMap expected = gradients([](RunOptions& run) {
    run.kernels = Kernels::Reference;
    run.precision = Precision::Fp32;
    run.weight_precision = WeightPrecision::Fp32;
  });
  for (const bool by_graphs : {false, true}) {
    CAPTURE(by_graphs);
    device.take_traffic();
    const TensorMap actual = gradients([&](RunOptions& run) {
      run.device = Device::Cuda;
      run.cuda_graphs = by_graphs;
    });
    CHECK(device.take_traffic().graph_replays == (by_graphs ? 8 : 0));
    check_all_close(actual, expected, 3e-2, 1e-4);
  }
}

}  // namespace tactus::test
