#include "core/json.h"
#include "ops/memory_budget.h"
#include "support/small_bert.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/core/errors.h"

namespace tactus::test {
namespace {

std::shared_ptr<Callback> peak_reader(std::int64_t& peak) {
  return at_event(Event::FIT_END, -1,
                  [&peak](const State&, Control&) { peak = ops::MemoryBudget::peak(); });
}

}  // namespace

TEST_CASE_METHOD(SmallBertOnEachDevice,
                 "recomputation gives the very same gradients from less memory") {
  const auto [flag, kernels] = GENERATE(table<bool nn::Recomputation::*, Kernels>({
      {&nn::Recomputation::attention, Kernels::Reference},
      {&nn::Recomputation::activation, Kernels::Fused},
      {&nn::Recomputation::blocks, Kernels::Fused},
  }));
  const Precision precision = GENERATE(Precision::Fp32, Precision::Bf16);
  const bool gated = GENERATE(false, true);
  family->num_hidden_layers = 4;
  const auto gradients_and_peak = [&] {
    TrainerSetup made = setup();
    made.run.kernels = kernels;
    made.run.precision = precision;
    if (gated) made.algorithms = {std::make_shared<GatedLinearUnits>()};
    std::int64_t peak = 0;
    const TensorMap gradients = last_gradients(with(made, peak_reader(peak)));
    return std::pair(gradients, peak);
  };
  const auto [kept, peak] = gradients_and_peak();
  config.recomputation.*flag = true;
  const auto [recomputed, lower_peak] = gradients_and_peak();
  CHECK(identical(recomputed, kept));
  if (test_device().is_cpu() && precision == Precision::Fp32) CHECK(lower_peak < peak);
}

TEST_CASE("tensors are aligned, and one too large is called out of memory") {
  for (std::int64_t size = 1; size < 200; ++size) {
    const at::Tensor tensor = at::zeros({size}, at::kByte);
    CHECK(reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr()) % 64 == 0);
  }
  try {
    at::empty({std::int64_t{1} << 60}, at::kByte);
    FAIL("an exabyte was allocated");
  } catch (const std::exception&) {
    CHECK_THAT(detail::message_of(std::current_exception()), ContainsSubstring("out of memory"));
  }
}

TEST_CASE_METHOD(SmallBert, "a recomputed layer shows its activations once") {
  config.recomputation.blocks = config.recomputation.activation = true;
  std::vector<at::Tensor> shown;
  fit(with(setup(), at_event(Event::BATCH_START, 0, [&](const State&, Control& control) {
             control.tap("*.0.intermediate",
                         [&](const std::string&, const at::Tensor& x) { shown.push_back(x); });
           })));
  REQUIRE(shown.size() == 1);
  CHECK(shown[0].isfinite().all().item<bool>());
}

TEST_CASE_METHOD(SmallBert,
                 "the microbatch halves until it fits the budget, and checkpoints remember it") {
  std::int64_t peak = 0;
  const TensorMap whole = last_gradients(with(setup(), peak_reader(peak)));
  const double needed = static_cast<double>(peak) / (1 << 30);

  const auto tight = [&](Time length, double share) {
    TrainerSetup made = with(setup(length), std::make_shared<CheckpointSaver>());
    made.run.dir = "run";
    made.train.memory_budget_gib = share * needed;
    return made;
  };
  check_all_close(last_gradients(tight("1ba", 0.5)), whole, 1e-5, 1e-8);
  const std::int64_t size =
      detail::read_json_object("run/checkpoints/latest/state.json")["microbatch_size"];
  CHECK((size == 4 || size == 8));

  fit(with(tight("2ba", 100),
           at_event(Event::BEFORE_FORWARD, -1, [&](const State& state, Control&) {
             CHECK(state.batch().samples() == size);
           })));
  CHECK_THROWS_WITH(fit(tight("3ba", 0.01)),
                    ContainsSubstring("out of memory with one sample at once"));
}

TEST_CASE_METHOD(OnEachDevice,
                 "a step that is redone leaves buffers and random numbers as one that fitted") {
  struct Hungry : Regression {
    TensorMap forward(const Batch& batch) override {
      TensorMap outputs = Regression::forward(batch);
      TORCH_CHECK_WITH(OutOfMemoryError, batch.samples() <= 2 || !is_training(), "too many");
      return outputs;
    }
  };
  TrainerSetup automatic = toy_setup();
  automatic.model = std::make_shared<Hungry>();
  TrainerSetup chosen = toy_setup();
  chosen.train.microbatch_size = 2;
  CHECK(identical(fit(automatic), fit(chosen)));

  automatic.train.microbatch_size = 3;
  CHECK_THROWS_WITH(
      fit(automatic),
      ContainsSubstring("out of memory with 3 samples at once; lower train.microbatch_size"));
}

}  // namespace tactus::test
