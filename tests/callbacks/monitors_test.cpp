#include "support/recipes.h"
#include "tactus/callbacks/memory_monitor.h"
#include "tactus/callbacks/optimizer_monitor.h"
#include "tactus/optim/sgd.h"

namespace tactus::test {

TEST_CASE_METHOD(Project,
                 "the speed is what was done over the training time since the last report") {
  Assembled built({"callbacks.speed_monitor={interval='5ba', peak_flops=1e6}"});
  std::chrono::seconds now{};
  built.setup.clock = [&] { return now; };
  double flops = 0;
  const auto spend = [&](const State& state, Control&) {
    now += std::chrono::seconds(2);
    const Batch& batch = state.batch();
    const auto lengths = at::tensor(batch.offsets).diff();
    const auto masked = batch.at("labels").ge(0).sum().item<double>();
    const auto vocabulary = static_cast<double>(state.model().tokenizer()->size());
    if (state.timestamp().batch >= 5) return;
    flops +=
        6 * ((lengths.sum().item<double>() * ((4 * 16 * 16) + (2 * 16 * 32))) +
             (2 * 16 * lengths.square().sum().item<double>()) + (masked * 16 * (16 + vocabulary)));
  };
  const auto evaluate_slowly = [&](const State&, Control&) { now += std::chrono::hours(1); };
  fit(with(with(built.setup, at_event(Event::BATCH_START, -1, spend)),
           at_event(Event::EVAL_START, -1, evaluate_slowly)));

  CHECK(logged("run", "speed/samples_per_second") ==
        std::map<std::int64_t, double>{{5, 3.8}, {10, 3.8}, {12, 4}});
  CHECK(logged("run", "speed/tokens_per_second").at(5) == logged("run", "token").at(5) / 10);
  CHECK(logged("run", "speed/flops_per_second").at(5) == flops / 10);
  CHECK_THAT(logged("run", "speed/share_of_peak").at(5), WithinRel(flops / 1e7));
  CHECK(logged("run", "speed/data_wait_seconds").at(5) > 0);
}

TEST_CASE_METHOD(Workspace, "the memory monitor sees an allocation") {
  at::Tensor held;
  fit(with(with(saving_setup("run"), std::make_shared<MemoryMonitor>(MemoryMonitorOptions{"1ep"})),
           at_event(Event::BATCH_END, 5,
                    [&](const State&, Control&) { held = at::ones({50'000'000}); })));
  const std::map<std::int64_t, double> resident = logged("run", "memory/resident_bytes");
  CHECK(batches_with("run", "memory/resident_bytes") == Batches{4, 8, 10});
  CHECK_THAT(resident.at(8) - resident.at(4), WithinRel(2e8, 0.2));
  CHECK(logged("run", "memory/peak_resident_bytes").at(8) >= resident.at(8));
  CHECK(logged("run", "memory/weight_bytes").at(4) == 4 * 14);
}

TEST_CASE_METHOD(Workspace, "the optimizer monitor measures the step on which its interval falls") {
  const auto [interval, expected] = GENERATE(table<Time, Batches>(
      {{"3ba", {3, 6, 9, 10}}, {"1ep", {4, 8, 10}}, {"20sp", {6, 10}}, {"4s", {5, 9}}}));
  TrainerSetup setup = saving_setup("run");
  setup.clock = [ticks = 0]() mutable { return std::chrono::seconds(++ticks); };
  setup.evaluators.clear();
  setup.schedule = nullptr;
  setup.optimizer = std::make_shared<Sgd>(SgdOptions{.lr = 0.125, .momentum = 0});
  std::map<std::int64_t, double> weight_norms;
  setup = with(setup, at_event(Event::BATCH_END, -1, [&](const State& state, Control&) {
                 weight_norms[state.timestamp().batch] =
                     state.model().weights().at("hidden").norm().item<double>();
               }));
  fit(with(setup, std::make_shared<OptimizerMonitor>(OptimizerMonitorOptions{interval})));

  CHECK(batches_with("run", "update_norm/bias") == expected);
  for (const auto& [batch, gradient] : logged("run", "grad_norm/hidden")) {
    CHECK_THAT(logged("run", "update_norm/hidden").at(batch), WithinRel(gradient / 8, 1e-4));
    CHECK_THAT(logged("run", "weight_norm/hidden").at(batch),
               WithinRel(weight_norms.at(batch), 1e-6));
  }
}

TEST_CASE_METHOD(Project, "activations are measured over the whole batch, however it is split") {
  const std::string size = GENERATE("8", "3");
  fit(Assembled({"callbacks.activation_monitor={interval='1ba', match=['*.0', 'outputs.*']}",
                 "train.microbatch_size=" + size, "train.max_duration=1ba"})
          .setup);
  // A fresh LayerNorm comes last in a layer, and no value of 16 can lie more than √15 out.
  const nlohmann::json line = metrics_of("run", "train").at(0);
  CHECK_THAT(line.at("activation_mean/bert.encoder.layer.0").get<double>(), WithinAbs(0, 1e-6));
  CHECK_THAT(line.at("activation_std/bert.encoder.layer.0").get<double>(), WithinAbs(1, 1e-6));
  CHECK_THAT(line.at("activation_max/bert.encoder.layer.0").get<double>(), WithinAbs(3, 0.88));
  CHECK(line.contains("activation_std/outputs.features"));
  CHECK_FALSE(line.contains("activation_std/bert.embeddings"));

  const Assembled misspelt({"run.dir=other", "callbacks.activation_monitor.match=layer"});
  CHECK_THAT(log_of([&] { fit(misspelt.setup); }),
             ContainsSubstring("no activation matches; the model has bert.embeddings"));
}

TEST_CASE_METHOD(Project, "a trace has the events, each component and the work, properly nested") {
  fit(Assembled({"callbacks.profiler={start='3ba', batches=2, interval='10ba'}"}).setup);
  CHECK(names_in("run/traces") == Strings{"batch-11.json", "batch-4.json"});
  const nlohmann::json slices =
      nlohmann::json::parse(contents_of("run/traces/batch-4.json"))["traceEvents"];
  std::map<std::string, int> counts;
  int overlaps = 0;
  const auto end_of = [](const nlohmann::json& slice) {
    return slice["ts"].get<double>() + slice["dur"].get<double>();
  };
  for (const nlohmann::json& slice : slices) {
    ++counts[slice["cat"].get<std::string>() + " " + slice["name"].get<std::string>()];
    overlaps += static_cast<int>(std::ranges::count_if(slices, [&](const nlohmann::json& other) {
      return slice["ts"] < other["ts"] && other["ts"] < end_of(slice) - 1e-4 &&
             end_of(slice) < end_of(other) - 1e-4;
    }));
  }
  CHECK(overlaps == 0);
  CHECK(counts["event BATCH_END"] == 2);
  CHECK(counts["event EVAL_END"] == 1);
  CHECK(counts["algorithm gradient_clipping"] == 2);
  CHECK(counts["work backward"] == 2);
  CHECK(counts["work data wait"] == 2 + 4);
  CHECK(counts["callback metrics_log"] > 0);
}

}  // namespace tactus::test
