#include "support/recipes.h"

#include "core/strings.h"
#include "ops/memory_budget.h"
#include "support/hollow_llama.h"
#include "support/images.h"
#include "support/jobs.h"

namespace tactus::test {
namespace {

constexpr double kGibibyte = 1 << 30;
constexpr LlamaSizes kEightBillion{4096, 14336, 32, 32, 8, 128256, false};
Strings everything_in_bf16() {
  return {"run.weight_precision=bf16", "optimizer.state_precision=bf16"};
}

/// Its recipe has the data and the length of a run, and no model.
struct FitProject : Workspace {
  explicit FitProject(int words = 20'000) {
    log::set_level(log::Level::Error);
    std::string text;
    for (int word = 0; word < words; ++word) {
      text += std::format("w{}{}", 5 + (word * 7 % 48), word % 61 == 60 ? "\n" : " ");
    }
    write("train.txt", text);
    write("recipe.toml", R"(
data.train = {files = "train.txt", max_length = 64}
train = {max_duration = "2ba", batch_size = 8}
algorithms = [{type = "gradient_clipping"}]
)");
  }

  static Strings llama(const LlamaSizes& sizes, const std::string& folder = "base") {
    write_hollow_llama(folder, sizes);
    return {"model={type='causal_lm', from='./" + folder + "'}", "run.precision=bf16"};
  }

  static Outcome outcome_of(const Strings& assignments, const Strings& flags) {
    Strings arguments = train_arguments(assignments) + flags;
    arguments[0] = "check";
    return run_tactus(arguments);
  }

  static nlohmann::json checked(const Strings& assignments, const Strings& flags = {}) {
    const Outcome outcome = outcome_of(assignments, flags + Strings{"--json"});
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return nlohmann::json::parse(outcome.out);
  }

  /// Unlike recipes, by name.
  static Strings recipe_named(const std::string& name) {
    const Strings bert = {"model={num_hidden_layers=3, hidden_size=64, num_attention_heads=2}",
                          "model.intermediate_size=256", "model.max_position_embeddings=64"};
    if (name == "BERT") return bert + Strings{"run.precision=bf16", "data.train.layout=lines"};
    if (name == "BERT in fp32 with EMA") {
      return bert + Strings{"algorithms.ema.half_life=2ba", "train.microbatch_size=2"};
    }
    if (name == "LoRA") {
      return llama({64, 192, 4, 4, 2, 64}) + Strings{"algorithms.lora.rank=4"};
    }
    if (name == "bf16 with recomputation") {
      return llama({128, 384, 4, 4, 2, 256}) + everything_in_bf16() +
             Strings{"model.recompute_layers=true", "train.batch_size=2"};
    }
    if (name == "mostly weights") {
      return llama({128, 512, 3, 4, 4, 512, false}) +
             Strings{"train.batch_size=2", "train.microbatch_size=1", "data.train.max_length=8"};
    }
    if (name == "a large vocabulary") {
      return llama({32, 64, 1, 2, 2, 16000}) + Strings{"train.batch_size=2"};
    }
    if (name == "a teacher") {
      write_hollow_llama("teacher", {64, 128, 2, 2, 2, 2000});
      return llama({32, 64, 2, 2, 2, 2000}) +
             Strings{"algorithms.distillation.teacher=./teacher", "train.batch_size=2"};
    }
    if (name == "GPT-2") {
      return {"model={type='causal_lm', family='gpt2', n_layer=3, n_embd=64, n_head=2}",
              "model.n_positions=64", "run.precision=bf16", "optimizer.type=sgd"};
    }
    const Strings images = {"data.train=", "data.train.type=images",
                            "data.train.files=" + image_fixture("pets/train").string()};
    if (name == "ViT") {
      return images +
             Strings{"model={type='classifier', family='vit', image_size=32, patch_size=4}",
                     "model.hidden_size=64",
                     "model.intermediate_size=256",
                     "model.num_hidden_layers=3",
                     "model.num_attention_heads=2",
                     "run.precision=bf16"};
    }
    return images + Strings{"model={type='classifier', family='resnet', layer_type='basic'}",
                            "model.depths=[2, 1]", "model.hidden_sizes=[16, 32]",
                            "model.image_size=64", "model.embedding_size=16"};
  }

  static Strings recipe_names() {
    return {"BERT",
            "BERT in fp32 with EMA",
            "LoRA",
            "bf16 with recomputation",
            "mostly weights",
            "a large vocabulary",
            "a teacher",
            "GPT-2",
            "ViT",
            "ResNet"};
  }
};

/// With enough text for two samples of 2,048 tokens in each of 64 processes.
struct LongFitProject : FitProject {
  LongFitProject() : FitProject(270'000) {}
};

TrainerSetup storing_nothing(TrainerSetup setup) {
  setup.run.dir.clear();
  setup.callbacks.clear();
  return setup;
}

double bytes_in(const TensorMap& tensors) {
  double bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += static_cast<double>(tensor.nbytes());
  return bytes;
}

// The Trainer counts what the passes allocate, and the rest is there to be seen.
double peak_on_cpu(const TrainerSetup& setup) {
  double peak = 0;
  Trainer trainer(with(
      storing_nothing(setup), at_event(Event::FIT_END, -1, [&](const State& state, Control&) {
        peak = static_cast<double>(ops::MemoryBudget::peak()) + bytes_in(state.model().weights()) +
               bytes_in(state.optimizer().state()) + bytes_in(state.averaged_weights());
      })));
  trainer.fit();
  for (const auto& algorithm : setup.algorithms) {
    if (algorithm->teacher() != nullptr) peak += bytes_in(algorithm->teacher()->weights());
  }
  return peak;
}

void check_within_15_percent(const nlohmann::json& plan, double measured) {
  const double ratio = plan.at("peak_bytes").get<double>() / measured;
  INFO(plan.dump() << "\nmeasured " << measured);
  CHECK_THAT(ratio, WithinAbs(1, 0.15));
}

// As the manual's tables have it.
std::string gibibytes_of(const nlohmann::json& plan) {
  return std::format("{:.1f}", plan.at("peak_bytes").get<double>() / kGibibyte);
}

Strings as_in_manual() {
  return {"data.train.max_length=2048", "train.batch_size=128", "train.microbatch_size=1",
          "model.recompute_layers=true"};
}

}  // namespace

TEST_CASE_METHOD(FitProject, "check is within 15% of the peak on the CPU") {
  const std::string name = GENERATE(from_range(recipe_names()));
  CAPTURE(name);
  const Strings settings = recipe_named(name) + Strings{"run.device=cpu"};
  check_within_15_percent(checked(settings), peak_on_cpu(Assembled(settings).setup));
}

#if !TACTUS_CUDA
TEST_CASE_METHOD(FitProject, "check is within 15% of the peak on a GPU that it does not have") {
  const std::string name = GENERATE(from_range(recipe_names()));
  CAPTURE(name);
  const Strings settings = recipe_named(name);
  const nlohmann::json plan = checked(settings, {"--gpu-memory", "24"});
  TestDevice device;
  const Assembled built(settings);
  Trainer trainer(storing_nothing(built.setup));
  device.reset_peak();
  trainer.fit();
  REQUIRE(trainer.state().device() == device.device());
  check_within_15_percent(plan, static_cast<double>(device.peak_bytes()));
}

TEST_CASE_METHOD(FitProject, "check is within 15% of the peak of each of several processes") {
  const std::string layout = GENERATE("zero_stage=1", "zero_stage=3", "tensor_parallel=2");
  CAPTURE(layout);
  const Strings settings =
      llama({64, 256, 6, 4, 2, 256}) +
      Strings{"distributed." + layout, "distributed.bucket_mib=0.05", "train.batch_size=4",
              "train.microbatch_size=1", "data.train.max_length=32"};
  const nlohmann::json plan = checked(settings, {"--gpu-memory", "24", "--nproc", "2"});
  const std::string log = train_on(2, settings, "on_device").err;
  const std::string_view label = "device peak: ";
  double measured = 0;
  for (std::size_t at = log.find(label); at != std::string::npos; at = log.find(label, at + 1)) {
    measured = std::max(measured, std::stod(log.substr(at + label.size())));
  }
  check_within_15_percent(plan, measured);
}

TEST_CASE_METHOD(FitProject, "check foresees where `auto` ends up") {
  const Strings settings = llama({32, 128, 6, 2, 2, 64}) + Strings{"train.batch_size=4"};
  const auto peak_with = [&](const std::string& assignment) {
    return checked(settings + Strings{assignment}, {"--gpu-memory", "24"})["peak_bytes"]
        .get<double>();
  };
  const bool is_tight = GENERATE(false, true);
  const double limit = is_tight ? 0.9 * peak_with("train.microbatch_size=1")
                                : 1.2 * peak_with("train.microbatch_size=2");
  const nlohmann::json plan =
      checked(settings, {"--gpu-memory", std::format("{}", limit / 0.95 / kGibibyte)});
  CHECK(plan["fits"] == true);
  CHECK(plan["microbatch_size"] == (is_tight ? 1 : 2));
  CHECK(plan["forces_recomputation"] == is_tight);

  TestDevice device;
  device.set_limit(static_cast<std::int64_t>(limit));
  fit(Assembled(settings + Strings{"run.dir=run"}).setup);
  const auto state = nlohmann::json::parse(contents_of("run/checkpoints/latest/state.json"));
  CHECK(state["microbatch_size"] == plan["microbatch_size"]);
  CHECK(state.value("recomputes", false) == is_tight);
}
#endif

TEST_CASE_METHOD(Project, "check counts a base in fp32 as LoRA will hold it on a GPU") {
  train({"train.max_duration=1ba"});
  const auto weights_with = [](const std::string& frozen) {
    const Outcome outcome =
        run_tactus({"check", "recipe.toml", "--json", "--gpu-memory=24", "--set=run.dir=adapted",
                    "--set=run.device=auto", "--set=run.precision=auto", "--set=model.from=run",
                    "--set=algorithms.lora.frozen_weights=" + frozen});
    INFO(outcome.err);
    return nlohmann::json::parse(outcome.out).at("weights_bytes").get<double>();
  };
  const double by_default = weights_with("auto");
  CHECK(by_default == weights_with("bf16"));
  CHECK(by_default < weights_with("fp32"));
  CHECK_THAT(run_tactus({"check", "recipe.toml", "--gpu-memory=nan"}).err,
             ContainsSubstring("expected a number of GiB"));
}

TEST_CASE_METHOD(FitProject, "check says what to change in a recipe of 8B weights, and is right") {
  const Strings settings =
      llama(kEightBillion) + Strings{"data.train.max_length=2048", "run.device=cuda"};
  const Strings card = {"--gpu-memory", "80"};
  const nlohmann::json plan = checked(settings, card);
  CHECK(plan["parameters"] == 8'030'261'248);
  CHECK(plan["weights_bytes"] == 4 * 8'030'261'248);
  CHECK(plan["fits"] == false);
  CHECK(plan["took_step"] == false);

  std::string fitting;
  for (const nlohmann::json& change : plan["changes"]) {
    if (change["fits"] == false) continue;
    const std::string flags = change["flags"];
    fitting += flags + "\n";
    Strings arguments = card + detail::split(flags, ' ');
    // So that it need not read gigabytes of embeddings.
    if (flags.find("lora") != std::string::npos) {
      arguments.emplace_back("--set=algorithms.lora.tokens=[]");
    }
    const nlohmann::json changed = checked(settings, arguments);
    CAPTURE(flags);
    CHECK(changed["fits"] == true);
    CHECK(changed["peak_bytes"] == change["peak_bytes"]);
  }
  CHECK_THAT(fitting, ContainsSubstring("run.weight_precision=bf16") &&
                          ContainsSubstring("algorithms.lora") && ContainsSubstring("--nproc"));
  CHECK_THAT(outcome_of(settings, card).out,
             ContainsSubstring("no, not in the 76.0 GiB that a GPU of 80.0 GiB has") &&
                 ContainsSubstring("weights 29.9 GiB, gradients 29.9 GiB, optimizer 59.8 GiB"));
}

TEST_CASE_METHOD(FitProject, "no callback is led to weights that check has given no memory") {
  const bool has_memory = GENERATE(false, true);
  Assembled built(llama({16, 16, 1, 2, 2, 64}) + Strings{"run.device=cpu"});
  built.setup.recipe.check_only = true;
  built.setup.recipe.may_allocate = [=](const Model&) { return has_memory; };
  Strings events;
  const Trainer trainer(with(built.setup, recorder(events)));
  CHECK(events == (has_memory ? Strings{"INIT", "BEFORE_LOAD", "AFTER_LOAD"} : Strings{"INIT"}));
  CHECK(std::ranges::any_of(built.setup.model->parameters(), &at::Tensor::is_meta) != has_memory);
}

TEST_CASE_METHOD(FitProject, "check measures what it cannot count, or says that it does not know") {
  const Strings settings =
      recipe_named("BERT") + Strings{"run.kernels=reference", "train.batch_size=24"};
  const nlohmann::json plan = checked(settings + Strings{"run.device=cpu"});
  CHECK(plan["activations_measured"] == true);
  check_within_15_percent(plan, peak_on_cpu(Assembled(settings + Strings{"run.device=cpu"}).setup));

  const nlohmann::json unknown = checked(settings, {"--gpu-memory", "24"});
  CHECK(unknown["peak_bytes"].is_null());
  CHECK(unknown["fits"].is_null());
  CHECK(unknown["weights_bytes"] == plan["weights_bytes"]);
  CHECK_THAT(outcome_of(settings, {"--gpu-memory", "0.001"}).out,
             ContainsSubstring("at least") && ContainsSubstring("activations unknown") &&
                 ContainsSubstring("no, not in"));
}

TEST_CASE_METHOD(FitProject, "check refuses a machine that contradicts the recipe") {
  const auto [assignment, flags, message] = GENERATE(table<std::string, Strings, std::string>(
      {{"run.device=cpu", {"--gpu-memory", "24"}, "--gpu-memory: run.device is \"cpu\""},
       {"distributed.tensor_parallel=2", {"--nproc", "3"}, "3 is no multiple"}}));
  const Outcome outcome = outcome_of({assignment}, flags);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
}

TEST_CASE_METHOD(FitProject, "the manual's table of what fits is what check says") {
  const auto [name, sizes] = GENERATE(table<std::string, LlamaSizes>(
      {{"0.5B, as Qwen2.5", {896, 4864, 24, 14, 2, 151936}},
       {"1.2B, as Llama 3.2", {2048, 8192, 16, 32, 8, 128256}},
       {"3.2B, as Llama 3.2", {3072, 8192, 28, 24, 8, 128256}},
       {"8B, as Llama 3.1", kEightBillion},
       {"32B, as Qwen2.5", {5120, 27648, 64, 40, 8, 152064, false}}}));
  std::string row = "| " + name + " |";
  for (const Strings& way :
       {Strings(), everything_in_bf16(), Strings{"algorithms.lora={rank=16, tokens=[]}"}}) {
    const nlohmann::json plan =
        checked(llama(sizes) + as_in_manual() + way, {"--gpu-memory", "80"});
    const bool fits_24 = plan["peak_bytes"] <= plan["available_bytes"].get<double>() * 24 / 80;
    const std::string card = plan["fits"] == true ? "fits 80" : "neither";
    row += std::format(" {} GiB, {} |", gibibytes_of(plan), fits_24 ? "fits 24" : card);
  }
  INFO(row);
  CHECK(contents_of(source_folder() / "docs/guides/memory.md").find(row) != std::string::npos);
}

TEST_CASE_METHOD(LongFitProject, "the manual's table of layouts is what check says") {
  const auto [name, layout] = GENERATE(table<std::string, Strings>(
      {{"Stage 0", {}},
       {"Stage 1", {"distributed.zero_stage=1"}},
       {"Stage 2, with `reduce = \"microbatch\"`",
        {"distributed.zero_stage=2", "distributed.reduce=microbatch"}},
       {"Stage 3", {"distributed.zero_stage=3"}},
       {"T = 8, with stage 3", {"distributed.zero_stage=3", "distributed.tensor_parallel=8"}}}));
  std::string row = "| " + name + " |";
  for (const char* const processes : {"8", "64"}) {
    row += std::format(" {} GiB |",
                       gibibytes_of(checked(llama(kEightBillion) + as_in_manual() + layout,
                                            {"--gpu-memory", "80", "--nproc", processes})));
  }
  INFO(row);
  CHECK(contents_of(source_folder() / "docs/guides/sharding.md").find(row) != std::string::npos);
}

}  // namespace tactus::test
