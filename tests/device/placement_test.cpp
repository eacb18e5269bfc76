#include "support/random_llama.h"

#include "device/test_device.h"
#include "ops/memory_budget.h"
#include "recipe/model_choice.h"
#include "support/jobs.h"

namespace tactus::test {
namespace {

Strings with_all_in_bf16() {
  return {"run.weight_precision=bf16", "optimizer.state_precision=bf16"};
}

/// In bytes a weight: less than the model in bf16. The embeddings alone take 0.52 in fp32.
constexpr double kFewPieces = 1.5;

/// Counts the most that the host and the device hold while a Trainer is built and loaded.
class LoadingPeaks {
 public:
  /// The checks of the kernels come before INIT, and are left out.
  TrainerSetup watching(TrainerSetup setup) {
    in_assembly_ = ops::MemoryBudget::peak();
    setup.callbacks.push_back(
        std::make_shared<Watcher>([this](Event event, const State&, Control&) {
          if (event == Event::AFTER_LOAD || event == Event::FIT_START) {
            in_trainer_ = ops::MemoryBudget::peak();
          }
          if (event == Event::INIT && TestDevice::active()) TestDevice::active()->reset_peak();
        }));
    return setup;
  }
  std::int64_t host() const { return std::max(in_assembly_, in_trainer_); }

 private:
  ops::MemoryCounting counting_{std::make_shared<ops::MemoryAccount>()};
  ops::MemoryBudget budget_{ops::MemoryBudget::kUnlimited};
  std::int64_t in_assembly_ = 0, in_trainer_ = 0;
};

double peak_of_steps(const RandomLlama& llama, const Strings& settings) {
  TestDevice device;
  const Assembled built(settings + Strings{"algorithms.gradient_clipping={}"});
  Trainer trainer(
      with(unstored(built.setup),
           at_event(Event::INIT, -1, [&](const State&, Control&) { device.reset_peak(); })));
  trainer.fit();
  REQUIRE(trainer.state().device() == device.device());
  REQUIRE(std::isfinite(trainer.state().loss()));
  return llama.per_weight(device.peak_bytes());
}

TrainerSetup setup_for_inference(const fs::path& model, const Registry& registry,
                                 std::optional<Precision> asked = {}) {
  const detail::ChosenModel chosen = detail::choose_model({model}, {}, registry);
  return detail::assemble_chosen(chosen, detail::read_chosen(chosen, registry), {asked});
}

double peak_of_command(const RandomLlama& llama, const Strings& arguments) {
  const Outcome outcome = Program(arguments, "on_device").finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::string_view label = "device peak: ";
  return llama.per_weight(std::stoll(outcome.err.substr(outcome.err.rfind(label) + label.size())));
}

}  // namespace

TEST_CASE_METHOD(RandomLlama, "a step in full bf16 peaks at 9 bytes a weight") {
  const double peak = peak_of_steps(*this, with_all_in_bf16());
  CHECK(peak > 8);
  CHECK(peak <= 9);
}

TEST_CASE("a step with LoRA peaks at 2.3 bytes a weight") {
  // Rank 3 is to this width about what the default of 8 is to SmolLM2's.
  const RandomLlama llama({.heads = 6, .layers = 4});
  const double peak = peak_of_steps(llama, {"algorithms.lora.rank=3"});
  CHECK(peak > 2);
  CHECK(peak <= 2.3);
}

TEST_CASE("a Llama of 360M weights peaks at 9 bytes a weight, or 2.3 with LoRA", "[.weights350m]") {
  const RandomLlama llama({.heads = 15, .layers = 32, .words = 49'152}, at::kBFloat16);
  const double with_lora = peak_of_steps(llama, {"algorithms.lora={}"});
  WARN(std::format("{} weights; with LoRA {:.3f} bytes each", llama.weight_count, with_lora));
  CHECK(with_lora <= 2.3);
  const double in_full = peak_of_steps(llama, with_all_in_bf16());
  WARN(std::format("in full bf16 {:.3f} bytes each", in_full));
  CHECK(in_full <= 9);
}

TEST_CASE_METHOD(RandomLlama, "a model for training goes straight to the device, in its type") {
  const auto [settings, held] = GENERATE(table<Strings, double>(
      {{{}, 12}, {with_all_in_bf16(), 6}, {{"algorithms.lora.rank=1"}, 2.1}}));
  CAPTURE(settings);
  const TestDevice device;
  LoadingPeaks peaks;
  const Assembled built(settings);
  const Trainer trainer(peaks.watching(unstored(built.setup)));
  CHECK(per_weight(peaks.host()) < kFewPieces);
  CHECK_THAT(per_weight(device.peak_bytes()), WithinAbs(held, 0.1));
}

TEST_CASE_METHOD(RandomLlama, "a teacher goes straight to the device, in the run's precision") {
  const TestDevice device;
  LoadingPeaks peaks;
  const Assembled built({"algorithms.lora.rank=1", "algorithms.distillation.teacher=base"});
  Trainer trainer(peaks.watching(unstored(built.setup)));
  trainer.fit("1ba");
  CHECK(per_weight(peaks.host()) < kFewPieces);
  CHECK_THAT(per_weight(device.peak_bytes()), WithinAbs(4.25, 0.25));
}

TEST_CASE_METHOD(RandomLlama, "on the CPU too, a narrow model is never whole in fp32") {
  LoadingPeaks peaks;
  const Assembled built({"run.device=cpu", "algorithms.lora={rank=1, frozen_weights='bf16'}"});
  const Trainer trainer(peaks.watching(unstored(built.setup)));
  CHECK(per_weight(peaks.host()) > 2);
  CHECK(per_weight(peaks.host()) < 3);
}

TEST_CASE_METHOD(RandomLlama, "saving and resuming take no second copy of the state") {
  TestDevice device;
  const Strings settings = with_all_in_bf16() + Strings{"run.dir=run", "train.max_duration=1ba"};
  {
    const Assembled built(settings);
    std::int64_t before = 0;
    Trainer trainer(with(built.setup, at_event(Event::BATCH_END, -1, [&](const State&, Control&) {
                           device.reset_peak();
                           before = device.bytes();
                         })));
    trainer.fit();
    trainer.close();
    CHECK(per_weight(device.peak_bytes() - before) < 0.3);
  }
  LoadingPeaks peaks;
  const Assembled built(settings);
  const Trainer trainer(peaks.watching(built.setup));
  REQUIRE(trainer.loaded());
  CHECK(per_weight(device.peak_bytes()) < 6.3);
  CHECK(per_weight(peaks.host()) < kFewPieces);
}

TEST_CASE_METHOD(RandomLlama,
                 "a folder, a checkpoint and an adapter are loaded for a GPU in bf16") {
  const std::string source = GENERATE("base", "checkpoint", "adapter", "merged");
  CAPTURE(source);
  const Strings one_step = {"run.device=cpu", "run.precision=fp32", "run.dir=" + source,
                            "train.max_duration=1ba"};
  if (source == "checkpoint") fit(Assembled(one_step).setup);
  if (source == "adapter" || source == "merged") {
    fit(Assembled(one_step + Strings{"algorithms.lora.rank=1"}).setup);
  }
  fs::path model = source;
  if (source == "merged") {
    // As PEFT would have left it.
    model = "peft";
    for (const fs::path file : {"adapter_config.json", "adapter_model.safetensors"}) {
      write(model / file, contents_of("merged/checkpoints/latest" / file));
    }
  }

  const TestDevice device;
  const Registry registry = standard_registry();
  LoadingPeaks peaks;
  const Trainer trainer(peaks.watching(setup_for_inference(model, registry)));
  CHECK(trainer.state().precision() == Precision::Bf16);
  CHECK_THAT(per_weight(device.peak_bytes()), WithinAbs(2.05, 0.05));
  CHECK(per_weight(peaks.host()) < kFewPieces);
}

TEST_CASE("fp32 on a GPU holds in bf16 only what was stored so, and fp16 holds fp16") {
  const auto [stored, asked, held] = GENERATE(table<at::ScalarType, Precision, at::ScalarType>(
      {{at::kFloat, Precision::Fp32, at::kFloat},
       {at::kBFloat16, Precision::Fp32, at::kBFloat16},
       {at::kFloat, Precision::Fp16, at::kHalf}}));
  const RandomLlama llama({.layers = 1, .words = 301}, stored);
  const TestDevice device;
  const Registry registry = standard_registry();
  const Trainer trainer(setup_for_inference("base", registry, asked));
  CHECK(trainer.state().precision() == asked);
  for (const auto& [name, weight] : trainer.state().model().weights()) {
    CHECK(weight.scalar_type() == (weight.dim() == 2 ? held : at::kFloat));
  }
}

TEST_CASE("a recipe's own precision holds on a GPU, and a run's stored fp32 does not") {
  const RandomLlama llama({.layers = 1, .words = 301});
  fit(Assembled({"run.precision=", "run.device=cpu", "run.dir=run"}).setup);
  const Registry registry = standard_registry();
  const auto is_named = [&](const fs::path& path, const Strings& assignments) {
    return detail::names_precision(detail::Recipe({path, assignments}, registry));
  };
  CHECK_FALSE(is_named("recipe.toml", {"run.precision="}));
  CHECK_FALSE(is_named("run", {}));
  CHECK(is_named("run", {"run.precision=fp32"}));

  write("named.toml", "extends = 'recipe.toml'\nrun = {dir = 'run', precision = 'fp32'}");
  const TestDevice device;
  CHECK(Trainer(setup_for_inference("named.toml", registry)).state().precision() ==
        Precision::Fp32);
  CHECK(Trainer(setup_for_inference("named.toml", registry, Precision::Bf16)).state().precision() ==
        Precision::Bf16);
}

TEST_CASE_METHOD(RandomLlama,
                 "predict, eval and generate take half the memory of --precision fp32") {
  write("one.txt", "the cat");
  const Strings command =
      GENERATE(Strings{"predict", "base", "the"}, Strings{"eval", "base", "--input", "one.txt"},
               Strings{"generate", "base", "the", "--max-new-tokens=1"});
  CAPTURE(command);
  CHECK(peak_of_command(*this, command) < 2.5);
  CHECK(peak_of_command(*this, command + Strings{"--precision", "fp32"}) > 4);
}

}  // namespace tactus::test
