#include "cli/commands.h"
#include "ops/cpu/onednn_matmul.h"
#include "support/recipes.h"

namespace tactus::test {

TEST_CASE_METHOD(
    Project,
    "auto is bf16 on a device that has it, and a recipe with no precision is told so once") {
  const bool on_gpu = GENERATE(true, false);
  const std::string given = GENERATE("auto", "fp32", "");
  const bool has_bf16 = on_gpu || ops::cpu::has_bf16_products();
  const std::string used = has_bf16 && given == "auto" ? "bf16" : "fp32";
  CAPTURE(on_gpu, given);
  std::optional<EmulatedGpu> gpu;
  if (on_gpu) gpu.emplace();
  Strings assignments = {"train.max_duration=1ba", "data.eval.enabled=false", "log.level=warning"};
  if (!given.empty()) assignments.push_back("run.precision=" + given);
  detail::train_command({"recipe.toml", assignments}, standard_registry(),
                        std::make_shared<detail::World>());

  const std::string log = contents_of("run/train.log");
  CHECK_THAT(log, ContainsSubstring(" in " + used + " on "));
  const std::size_t advice = log.find(R"(set run.precision = "auto")");
  CHECK((advice != std::string::npos) == (has_bf16 && given.empty()));
  CHECK(advice == log.rfind("set run.precision"));
}

TEST_CASE_METHOD(Project, "auto is fp32 for the reference kernels on any CPU") {
  train(
      {"run.device=cpu", "run.precision=auto", "run.kernels=reference", "train.max_duration=1ba"});
  CHECK_THAT(contents_of("run/train.log"), ContainsSubstring(" in fp32 on "));
}

TEST_CASE_METHOD(Project, "a run in bf16 says so if the CPU has no instructions for it") {
  const std::string given = GENERATE("bf16", "auto");
  train({"run.device=cpu", "run.precision=" + given, "train.max_duration=1ba"});
  const bool warns = contents_of("run/train.log").find("bf16 is slower") != std::string::npos;
  CHECK(warns == (given == "bf16" && !ops::cpu::has_bf16_products()));
}

}  // namespace tactus::test
