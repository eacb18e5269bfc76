#include "core/json.h"
#include "support/small_bert.h"
#include "tactus/algorithms/low_precision_layernorm.h"

namespace tactus::test {
namespace {

std::vector<double> losses_of(TrainerSetup setup) {
  std::vector<double> losses;
  fit(with(std::move(setup), at_event(Event::BATCH_END, -1, [&](const State& state, Control&) {
             losses.push_back(state.loss());
           })));
  return losses;
}

std::vector<double> scales_in(const fs::path& run) {
  std::vector<double> scales;
  for (const nlohmann::json& line : metrics_of(run, "train")) scales.push_back(line["loss_scale"]);
  return scales;
}

}  // namespace

TEST_CASE_METHOD(SmallBertOnEachDevice,
                 "bf16 and fp16 track fp32, with weights that stay in fp32") {
  const auto [precision, type, tolerance] = GENERATE(table<Precision, at::ScalarType, double>(
      {{Precision::Bf16, at::kBFloat16, 1e-3}, {Precision::Fp16, at::kHalf, 2e-4}}));
  const bool low_norm = GENERATE(false, true);
  // A GPU's flash attention, which fp32 cannot use, draws other dropout.
  family->attention_probs_dropout_prob = 0;
  const at::Tensor expected = at::tensor(losses_of(setup("20ba")));

  TrainerSetup mixed = setup("20ba");
  mixed.run.precision = precision;
  mixed.loss_scaler.initial_scale = 1024;
  if (low_norm) mixed.algorithms = {std::make_shared<LowPrecisionLayerNorm>()};
  std::map<std::string, at::ScalarType> types;
  const at::Tensor actual = at::tensor(
      losses_of(with(mixed, at_event(Event::BATCH_START, 0, [&](const State&, Control& control) {
                       control.tap("*", [&](const std::string& name, const at::Tensor& x) {
                         types[name] = x.scalar_type();
                       });
                     }))));
  check_close(actual, expected, tolerance);
  CHECK_FALSE(actual.equal(expected));
  CHECK(types.at("bert.encoder.layer.0.intermediate") == type);
  CHECK(types.at("bert.encoder.layer.0") == (low_norm ? type : at::kFloat));
  for (const at::Tensor& weight : mixed.model->parameters()) {
    CHECK(weight.scalar_type() == at::kFloat);
  }
}

TEST_CASE_METHOD(OnEachDevice,
                 "the loss scaler backs off, skips, grows, and carries on after a resume") {
  const auto setup = [](const fs::path& run) {
    TrainerSetup made = saving_setup(run);
    made.run.precision = Precision::Fp16;
    // The toy's gradients are around 1, and fp16 ends at 65,504. Back-offs are no bad steps in a
    // row.
    made.loss_scaler = {.initial_scale = 0x1p32, .backoff_factor = 0x1p-8, .growth_steps = 3};
    made.recovery.max_skips_in_a_row = 1;
    return made;
  };
  const TensorMap start = detail::detached_copy(setup("run").model->unique_parameters());
  const TensorMap expected =
      fit(with(setup("run"), at_event(Event::BATCH_END, 3, [&](const State& state, Control&) {
                 CHECK(identical(state.model().unique_parameters(), start));
               })));
  CHECK(scales_in("run") ==
        std::vector<double>{0x1p32, 0x1p24, 0x1p16, 256, 256, 256, 512, 512, 512, 1024});
  CHECK(detail::read_json_object("run/checkpoints/latest/state.json")["skipped_steps"] == 3);

  CHECK_THROWS(fit(with(setup("broken"), crash_at(Event::BATCH_END, 9))));
  CHECK(identical(fit(setup("broken")), expected));
  CHECK(metrics_of("broken") == metrics_of("run"));
}

TEST_CASE_METHOD(OnEachDevice, "gradients are unscaled before algorithms see them") {
  const auto gradient_with = [](Precision precision) {
    TrainerSetup setup = toy_setup();
    setup.run.precision = precision;
    setup.loss_scaler.initial_scale = 256;
    setup.train.max_duration = "1ba";
    return last_gradients(setup);
  };
  check_all_close(gradient_with(Precision::Fp16), gradient_with(Precision::Fp32), 1e-2);
}

TEST_CASE_METHOD(OnEachDevice,
                 "on a GPU's path a step is published during the next, and before a save") {
  struct Late : Logger {
    void record(const Record& record, const State& state) override {
      CHECK(state.timestamp().batch == record.timestamp.batch);
      if (record.kind == Record::Kind::Train) lags.push_back(begun - record.timestamp.batch);
    }
    void batch_start(const State& /*state*/, Control& /*control*/) override { ++begun; }
    std::int64_t begun = 0;
    std::vector<std::int64_t> lags;
  };
  const auto late = std::make_shared<Late>();
  TrainerSetup setup = with(saving_setup("run", {.interval = "3ba"}), late);
  setup.train.eval_interval = "5ba";
  fit(setup);
  CHECK(late->lags == (takes_gpu_path() ? std::vector<std::int64_t>{1, 1, 0, 1, 0, 0, 1, 1, 0, 0}
                                        : std::vector<std::int64_t>(10)));
}

}  // namespace tactus::test
