#include "support/small_bert.h"

#include "core/json.h"
#include "ops/memory_budget.h"
#include "support/jobs.h"
#include "tactus/algorithms/distillation.h"
#include "tactus/llama/llama.h"
#include "tactus/tasks/causal_lm.h"

namespace tactus::test {
namespace {

nlohmann::json latest_state(const fs::path& run) {
  return detail::read_json_object(run / "checkpoints/latest/state.json");
}

// A user's subclass gets the whole logits, as it always did.
struct UntiledMaskedLM : tasks::MaskedLM {
  using MaskedLM::MaskedLM;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override {
    ++calls;
    return MaskedLM::distillation_loss(batch, outputs, taught, temperature);
  }
  int calls = 0;
};

struct TaughtPass {
  at::Tensor loss;
  TensorMap gradients;
  std::int64_t peak;
};

TaughtPass taught_pass(Model& student, const std::function<at::Tensor()>& loss_of) {
  student.zero_grad();
  const ops::MemoryCounting counting(std::make_shared<ops::MemoryAccount>());
  const ops::MemoryBudget budget(ops::MemoryBudget::kUnlimited);
  const at::Tensor loss = loss_of();
  loss.backward();
  return {loss.detach(), gradients_of(student.unique_parameters()), ops::MemoryBudget::peak()};
}

}  // namespace

TEST_CASE_METHOD(SmallBert, "a teacher's term in tiles is the whole one, from less memory") {
  const bool is_causal = GENERATE(false, true);
  config.vocab_size = 1 << 15;
  const auto build = [&](std::uint64_t seed) -> std::shared_ptr<Model> {
    at::manual_seed(seed);
    if (!is_causal) {
      return std::make_shared<tasks::MaskedLM>(
          tasks::MaskedLMOptions{config, 0.9, false, tasks::LossAverage::Sequence}, tokenizer);
    }
    const auto decoder = std::make_shared<llama::Llama>();
    decoder->num_hidden_layers = 1;
    decoder->hidden_size = decoder->intermediate_size = 16;
    decoder->num_attention_heads = 2;
    decoder->num_key_value_heads = 2;
    config.family = decoder;
    return std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{config}, tokenizer);
  };
  const std::shared_ptr<Model> student = build(1);
  const std::shared_ptr<Model> teacher = build(2);
  teacher->eval();
  const Batch epoch = whole_epoch(0);
  // Three tiles of 256 rows.
  Batch batch =
      epoch.slice(0, std::ranges::lower_bound(epoch.offsets, 800) - epoch.offsets.begin());
  student->prepare(batch);

  auto& learner = dynamic_cast<LearnsFromTeacher&>(*student);
  const TaughtPass tiled = taught_pass(
      *student, [&] { return learner.loss_against(*teacher, batch, student->forward(batch), 2); });
  const TaughtPass whole = taught_pass(*student, [&] {
    return learner.LearnsFromTeacher::loss_against(*teacher, batch, student->forward(batch), 2);
  });
  check_close(tiled.loss, whole.loss, 1e-5, 0);
  check_all_close(tiled.gradients, whole.gradients, 1e-3, 1e-5);
  CHECK(tiled.peak < whole.peak * 6 / 10);
}

TEST_CASE_METHOD(SmallBert, "a model's own distillation_loss() still gets the teacher's logits") {
  TrainerSetup made = setup();
  const auto student = std::make_shared<UntiledMaskedLM>(tasks::MaskedLMOptions{config}, tokenizer);
  made.model = student;
  made.algorithms = {std::make_shared<Distillation>(DistillationOptions{.teacher = {"unused"}},
                                                    [this] { return model(); })};
  fit(made);
  CHECK(student->calls == 1);
}

TEST_CASE_METHOD(Workspace, "an algorithm's tensors count towards the CPU's budget") {
  TrainerSetup setup = toy_setup();
  setup.train.memory_budget_gib = 3.0 / 1024;
  const auto megabyte_a_sample = [](const State& state) {
    at::empty({state.batch().samples(), 1 << 20}, at::kByte);
  };
  std::int64_t size = 4;
  setup.callbacks = {at_event(Event::AFTER_BACKWARD, 0, [&](const State& state, Control&) {
    size = state.batch().samples();
    at::empty({1 << 23}, at::kByte);  // a callback's do not
  })};
  setup.algorithms = {std::make_shared<Meddler>(Event::AFTER_LOSS, megabyte_a_sample)};
  fit(setup);
  CHECK(size == 2);
}

TEST_CASE_METHOD(Project, "processes agree to recompute, and a resumed job goes on doing so") {
  const Strings settings = {"model.num_hidden_layers=12", "model.intermediate_size=256",
                            "data.train.layout=windows", "train.batch_size=3"};
  const Strings tight = settings + Strings{"train.memory_budget_gib=0.001"};
  CHECK_THAT(train_on(2, tight + Strings{"train.max_duration=2ba"}).err,
             ContainsSubstring("going on with recomputation"));
  CHECK(latest_state("run")["recomputes"] == true);
  CHECK_THAT(train_on(2, tight + Strings{"train.max_duration=3ba"}).err,
             !ContainsSubstring("too much memory"));
  CHECK(latest_state("run")["recomputes"] == true);
  // Another budget starts the search again.
  train(settings + Strings{"train.max_duration=4ba"});
  CHECK_FALSE(latest_state("run").contains("recomputes"));
}

#if !TACTUS_CUDA
namespace {

struct OnLimitedDevice : OnEachDevice {
  OnLimitedDevice() : OnEachDevice("test device") {}

  /// Takes a megabyte of the device for each of the state's samples.
  static void gobble(const State& state) {
    at::empty({state.batch().samples(), 1 << 20}, at::device(state.device()).dtype(at::kByte));
  }

  TestDevice& device = *TestDevice::active();
};

}  // namespace

TEST_CASE_METHOD(OnLimitedDevice, "an algorithm or a callback that runs out of memory halves") {
  const bool is_algorithm = GENERATE(false, true);
  const auto hungry = [&](Event event) {
    TrainerSetup setup = toy_setup();
    if (is_algorithm) {
      setup.algorithms = {std::make_shared<Meddler>(event, gobble)};
    } else {
      setup.callbacks = {at_event(event, -1, [](const State& state, Control&) { gobble(state); })};
    }
    return setup;
  };
  const std::string culprit = is_algorithm ? "algorithm \"Meddler\"" : "callback \"Watcher\"";
  TrainerSetup chosen = toy_setup();
  chosen.train.microbatch_size = 2;
  device.set_limit(3 << 20);
  const Event event = GENERATE(Event::BEFORE_FORWARD, Event::AFTER_LOSS, Event::AFTER_BACKWARD);
  CHECK(identical(fit(hungry(event)), fit(chosen)));

  CHECK_THROWS_WITH(fit(hungry(Event::AFTER_TRAIN_BATCH)),
                    ContainsSubstring("smaller microbatches cannot help") &&
                        ContainsSubstring(culprit + " ran out of memory at AFTER_TRAIN_BATCH"));
  device.set_limit(1 << 19);
  CHECK_THROWS_WITH(fit(hungry(event)), ContainsSubstring("with one sample at once") &&
                                            ContainsSubstring(culprit + " ran out of memory"));
}

TEST_CASE_METHOD(OnLimitedDevice, "a batch that is too large for the device goes there in parts") {
  struct HeavyPoints : Points {
    using Points::Points;
    Batch load(std::span<const std::int64_t> indices) const override {
      Batch batch = Points::load(indices);
      batch.per_sample["ballast"] = at::zeros({std::ssize(indices), 1 << 20}, at::kByte);
      return batch;
    }
  };
  TrainerSetup heavy = toy_setup();
  heavy.train_data = std::make_shared<HeavyPoints>(14);
  TrainerSetup chosen = toy_setup();
  chosen.train.microbatch_size = 2;
  device.set_limit(3 << 20);
  CHECK(identical(fit(heavy), fit(chosen)));
}

TEST_CASE_METHOD(OnLimitedDevice, "an update that runs out of memory reaches no checkpoint") {
  struct HungryOptimizer : Optimizer {
    void attach(const TensorMap& given) override { parameters = given; }
    void step(double /*lr_factor*/, double /*gradient_scale*/) override {
      parameters.at("bias").detach().add_(1);
      if (++steps == 3) at::empty({1 << 22}, parameters.at("bias").options());
    }
    double learning_rate() const override { return 1; }
    TensorMap state() const override { return {}; }
    TensorMap parameters;
    int steps = 0;
  };
  TrainerSetup setup = saving_setup("run", {.interval = "1ba"});
  setup.optimizer = std::make_shared<HungryOptimizer>();
  device.set_limit(1 << 20);
  CHECK_THROWS_WITH(fit(setup), ContainsSubstring("out of memory in batch 3, outside its"));
  CHECK(read_safetensors("run/checkpoints/latest/model.safetensors").at("bias").item<float>() == 2);
}

TEST_CASE_METHOD(SmallBertIn<OnLimitedDevice>,
                 "`auto` recomputes before it gives up, and resumes exactly") {
  const auto decoder = std::make_shared<llama::Llama>();
  decoder->num_hidden_layers = 8;
  decoder->hidden_size = 16;
  decoder->intermediate_size = 64;
  decoder->num_attention_heads = 2;
  decoder->num_key_value_heads = 2;
  config.family = decoder;
  data = std::make_shared<TextDataset>(TextDatasetOptions{{"a.txt"}, 128}, *tokenizer);
  const auto saved_in = [&](const fs::path& run, Time length) {
    at::manual_seed(0);
    return TrainerSetup{
        .model = std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{config}, tokenizer),
        .train_data = data,
        .callbacks = {std::make_shared<CheckpointSaver>()},
        .run = {.dir = run, .precision = Precision::Bf16, .deterministic = true},
        .train = {.max_duration = length, .batch_size = 2}};
  };
  const auto weights_in = [](const fs::path& run) {
    return read_safetensors(run / "checkpoints/latest/model.safetensors");
  };
  TrainerSetup roomy = saved_in("roomy", "2ba");
  roomy.train.microbatch_size = 1;
  fit(std::move(roomy));
  const std::int64_t needed = device.peak_bytes();

  device.set_limit(needed * 9 / 10);
  CHECK_THAT(log_of([&] { fit(saved_in("tight", "1ba")); }),
             ContainsSubstring("going on with recomputation"));
  CHECK(latest_state("tight")["recomputes"] == true);

  device.set_limit(10 * needed);
  device.reset_peak();
  fit(saved_in("tight", "2ba"));
  CHECK(device.peak_bytes() <= needed * 9 / 10);
  CHECK(identical(weights_in("tight"), weights_in("roomy")));

  device.set_limit(needed * 9 / 10);
  TrainerSetup fixed = saved_in("fixed", "1ba");
  fixed.train.microbatch_size = 1;
  CHECK_THROWS_WITH(fit(std::move(fixed)), ContainsSubstring("set it to \"auto\""));
}
#endif

}  // namespace tactus::test
