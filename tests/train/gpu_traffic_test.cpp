// A small step is bound by the host, so each upload, wait and launch that it gains makes it slower.
#include "support/small_bert.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/muon.h"
#include "tactus/optim/sgd.h"

namespace tactus::test {
namespace {

struct CountedBert : SmallBert {
  TrainerSetup counted_setup() const {
    TrainerSetup made = setup("3ba");
    made.train.batch_size = 4;
    made.run.precision = Precision::Bf16;
    made.run.dir = "run";
    made.algorithms = {std::make_shared<GradientClipping>()};
    made.callbacks = {std::make_shared<MetricsLog>()};
    return made;
  }

  // Of the second step, from its start to that of the third.
  GpuTraffic traffic_of(TrainerSetup made) {
    fs::remove_all("run");
    std::vector<GpuTraffic> steps;
    fit(with(std::move(made), at_event(Event::BEFORE_DATALOADER, -1, [&](const State&, Control&) {
               steps.push_back(gpu.take_traffic());
             })));
    return steps.at(2);
  }

  EmulatedGpu gpu;
};

}  // namespace

TEST_CASE_METHOD(CountedBert, "a step's uploads, waits and launches are as few as they were") {
  const GpuTraffic two_layers = traffic_of(counted_setup());
  CAPTURE(two_layers.library_calls);
  CHECK(two_layers.waits == 0);
  CHECK(two_layers.uploads == 8);
  CHECK(two_layers.kernels == 72);
  CHECK(two_layers.all_library_calls() == 70);
  CHECK(two_layers.library_calls.at("_foreach_norm") == 1);

  family->num_hidden_layers = 3;
  const GpuTraffic three_layers = traffic_of(counted_setup());
  CHECK(three_layers.uploads == two_layers.uploads);
  CHECK(three_layers.kernels - two_layers.kernels == 26);
  CHECK(three_layers.all_library_calls() - two_layers.all_library_calls() == 7);
}

TEST_CASE_METHOD(CountedBert,
                 "with CUDA graphs, the layers are two launches however many they are") {
  family->num_hidden_layers = GENERATE(1, 3);
  TrainerSetup made = counted_setup();
  made.run.cuda_graphs = true;
  const GpuTraffic traffic = traffic_of(made);
  CAPTURE(traffic.library_calls);
  CHECK(traffic.graph_captures == 0);
  CHECK(traffic.graph_replays == 2);
  CHECK(traffic.waits == 0);
  CHECK(traffic.uploads == 8);
  CHECK(traffic.kernels == 22);
  CHECK(traffic.all_library_calls() == 55);
}

TEST_CASE_METHOD(CountedBert, "no precision's layers upload anything each, with ALiBi or without") {
  const Precision precision = GENERATE(Precision::Fp32, Precision::Fp16);
  config.alibi = GENERATE(false, true);
  const auto traffic_with = [&](std::int64_t layers) {
    family->num_hidden_layers = layers;
    TrainerSetup made = counted_setup();
    made.run.precision = precision;
    return traffic_of(made);
  };
  const GpuTraffic one_layer = traffic_with(1);
  CHECK(one_layer.waits == 0);
  CHECK(traffic_with(2).uploads == one_layer.uploads);
}

TEST_CASE_METHOD(CountedBert, "no bundled optimizer makes the host wait") {
  TrainerSetup made = counted_setup();
  made.optimizer =
      GENERATE(as<std::shared_ptr<Optimizer>>(), std::make_shared<Lamb>(), std::make_shared<Sgd>(),
               std::make_shared<Adam>(AdamOptions{.bias_correction = false}),
               std::make_shared<DecoupledAdamW>(), std::make_shared<Muon>(),
               std::make_shared<Muon>(MuonOptions{.state_precision = StatePrecision::Bf16}));
  CHECK(traffic_of(made).waits == 0);
}

TEST_CASE_METHOD(CountedBert, "reading the step's loss or its gradient's norm counts as a wait") {
  const auto waits_with = [&](const std::function<void(const State&, Control&)>& read) {
    return traffic_of(with(counted_setup(), at_event(Event::AFTER_TRAIN_BATCH, -1, read))).waits;
  };
  CHECK(waits_with([](const State& state, Control&) { state.loss(); }) == 1);
  CHECK(waits_with([](const State& state, Control&) { state.gradients().norm(); }) == 1);
}

}  // namespace tactus::test
