#include "device/device_project.h"

#include "core/strings.h"
#include "device/every_task.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

struct CommandsOnDevice : DeviceProject {
  CommandsOnDevice() {
    std::string recipe = contents_of("recipe.toml");
    const std::string_view on_cpu = "device = \"cpu\"\n";
    write("recipe.toml", recipe.erase(recipe.find(on_cpu), on_cpu.size()));
  }

  static Outcome succeed(const std::string& program, const Strings& arguments) {
    Outcome outcome = Program(arguments, program).finish();
    CAPTURE(program, arguments, outcome.out, outcome.err);
    REQUIRE(outcome.status == 0);
    check_no_fallback(outcome.err);
    return outcome;
  }

  // It must have used the device.
  static Outcome on_device(const Strings& arguments) {
    Outcome outcome = succeed("on_device", arguments);
    CHECK_THAT(outcome.err, ContainsSubstring("device peak: "));
    CHECK_THAT(outcome.err.substr(0, outcome.err.find(" bytes", outcome.err.find("device peak"))),
               !Catch::Matchers::EndsWith("peak: 0"));
    return outcome;
  }

  static nlohmann::json lines_in(const Outcome& outcome) {
    nlohmann::json lines;
    for (const std::string& line : detail::split(detail::trim(outcome.out), '\n')) {
      lines.push_back(nlohmann::json::parse(line));
    }
    return lines;
  }

  static void check_prints_the_same(const Strings& command) {
    CAPTURE(command);
    const Strings arguments = command + Strings{"--json", "--precision=fp32"};
    check_alike(lines_in(on_device(arguments)), lines_in(succeed("tactus", arguments)), 1e-4);
  }

  static void train_here(const Strings& settings) { fit(Assembled(settings + brief()).setup); }
};

}  // namespace

TEST_CASE_METHOD(CommandsOnDevice, "a run is checked, trained, scored and converted on a device") {
  Strings check = train_arguments(steady() + brief());
  check[0] = "check";
  CHECK_THAT(succeed("on_device", check).out, ContainsSubstring("ran, with a loss of"));
  CHECK_THAT(on_device(train_arguments(steady() + brief())).err,
             ContainsSubstring("an emulated GPU"));
  train_here(steady() + Strings{"run.dir=cpu"});
  check_alike(metrics_of("run"), metrics_of("cpu"), 1e-4);

  check_prints_the_same({"eval", "run"});
  succeed("on_device", {"convert", "run", "folder"});
  check_all_close(read_safetensors("folder/model.safetensors"),
                  read_safetensors("cpu/checkpoints/latest/model.safetensors"), 1e-3, 1e-5);
  check_prints_the_same({"predict", "folder", "the [MASK] purrs", "a [MASK]"});
  check_prints_the_same({"predict", "folder", "--embeddings", "the cat", "a dog sleeps"});
}

TEST_CASE_METHOD(CommandsOnDevice, "each task predicts on a device what it does on the CPU") {
  const std::map<std::string, Strings> inputs = {
      {"classifier", {"w1 w2 w3", "w4"}},
      {"regressor", {"w1 w2 w3", "w4"}},
      {"tagger", {"w1 w2 w3", "w4"}},
      {"embedder", {"w1 w2 w3", "w4"}},
      {"question_answerer", {"--input", golden_file("jobs/squad.json")}}};
  for (const auto& [type, input] : inputs) {
    CAPTURE(type);
    train_here(ways_to_train(type).front() + Strings{"model.type=" + type, "run.dir=" + type});
    check_prints_the_same(Strings{"predict", type} + input);
  }
  train_here(image_assignments());
  check_prints_the_same({"predict", "run", "--input", image_fixture("photo.png")});
}

TEST_CASE_METHOD(CommandsOnDevice, "a decoder writes on a device what it writes on the CPU") {
  const std::string family = GENERATE("gpt2", "qwen3");
  train_here(tiny(family).model + Strings{"model.initializer_range=0.2"});
  const Strings generate = {"generate", "run", "the", "a cat sees", "--max-new-tokens=6"};
  check_prints_the_same(generate);
  const Strings sampled = generate + Strings{"--json", "--temperature=1", "--top-p=0.9",
                                             "--top-k=50", "--repetition-penalty=1.2"};
  CHECK(lines_in(on_device(sampled)).size() == 2);
}

TEST_CASE_METHOD(CommandsOnDevice, "a sweep ranks its runs on a device as on the CPU") {
  const auto sweep = [](const std::string& program) {
    fs::remove_all("run");
    Strings arguments = train_arguments(steady() + brief());
    arguments[0] = "sweep";
    const Outcome outcome =
        succeed(program, arguments + Strings{"--over", "optimizer.lr=1e-4,1e-2", "--json"});
    CHECK((outcome.err.find("an emulated GPU") != std::string::npos) == (program == "on_device"));
    return lines_in(outcome);
  };
  check_alike(sweep("on_device"), sweep("tactus"), 1e-4);
}

TEST_CASE_METHOD(CommandsOnDevice, "doctor finds a device, and every route passes on it") {
  const Outcome outcome = on_device({"doctor"});
  CHECK_THAT(outcome.out, ContainsSubstring("an emulated GPU"));
  CHECK_THAT(outcome.out, ContainsSubstring("flash attention"));
}

TEST_CASE_METHOD(CommandsOnDevice, "a device that is too small is a clear error") {
  setenv("TACTUS_DEVICE_BYTES", "4096", /*replace=*/1);
  const Outcome outcome = Program(train_arguments(), "on_device").finish();
  unsetenv("TACTUS_DEVICE_BYTES");
  CHECK(outcome.status > 0);
  CHECK_THAT(outcome.err, ContainsSubstring("memory") && !ContainsSubstring("frame #"));
}

TEST_CASE_METHOD(CommandsOnDevice, "a model that is shared among devices trains as on one CPU") {
  using Job = std::pair<std::string, Strings>;
  const auto [family, layout] = GENERATE(
      Job{"resnet", {"distributed.zero_stage=0"}},
      Job{"gpt2", {"distributed.zero_stage=2", "optimizer.type=lamb", "algorithms.ema={}"}},
      Job{"bert", {"distributed.zero_stage=3"}}, Job{"llama", {"distributed.tensor_parallel=2"}});
  CAPTURE(family, layout);
  const Strings settings =
      tiny(family).with_dropout(0) + brief() + layout + Strings{"distributed.bucket_mib=0.01"};
  train_here(settings + Strings{"run.dir=cpu", "distributed="});
  CHECK_THAT(on_device(job_arguments(2, settings)).err, ContainsSubstring("NCCL"));
  check_alike(metrics_of("run"), metrics_of("cpu"), 1e-4);
}

TEST_CASE_METHOD(CommandsOnDevice, "a sharded run on devices resumes exactly in bf16") {
  const Strings settings = tiny("qwen3").with_dropout(0.1) + brief();
  const Strings sharded = settings + Strings{"run.precision=bf16", "distributed.zero_stage=3",
                                             "distributed.tensor_parallel=2"};
  train_here(settings + Strings{"run.dir=cpu"});
  on_device(job_arguments(4, sharded));
  check_alike(logged("run", "loss"), logged("cpu", "loss"), 2e-2);
  on_device(job_arguments(
      4, sharded + Strings{"run.dir=resumed", "run.resume=run/checkpoints/checkpoint-2"}));
  check_same_checkpoints("resumed", "run");
}

}  // namespace tactus::test
