#include <csignal>

#include "support/layouts.h"

namespace tactus::test {
namespace {

// Weights, gradients and state are all in bf16, and each step has several microbatches.
Strings all_in_bf16(const std::string& optimizer) {
  return sharded_family("llama") +
         Strings{"run.precision=bf16", "run.weight_precision=bf16", "optimizer.type=" + optimizer,
                 "optimizer.state_precision=bf16", "train.microbatch_size=3"};
}

std::string latest_file(const fs::path& run, const std::string& name) {
  return contents_of(run / "checkpoints/latest" / name);
}

}  // namespace

TEST_CASE_METHOD(Project, "a run in bf16 throughout resumes bit for bit after a kill") {
  // Its embeddings and vectors get AdamW.
  const Strings work = all_in_bf16("muon") + Strings{"train.max_duration=50ba"};
  train(work + Strings{"run.dir=whole"});
  Program killed(train_arguments(work));
  REQUIRE(killed.wait_until([] { return fs::exists("run/checkpoints/latest"); }));
  killed.send(SIGKILL);
  REQUIRE(killed.finish().status == -SIGKILL);
  train(work);
  CHECK_THAT(latest_file("run", "optimizer.safetensors"), ContainsSubstring("BF16"));
  for (const char* const file : {"model.safetensors", "optimizer.safetensors"}) {
    CHECK((latest_file("run", file) == latest_file("whole", file)));
  }
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(Project, "sharing the optimizer's state among processes changes no rounding") {
  const Strings work = all_in_bf16("adamw") + Strings{"train.max_duration=6ba"};
  ManyRuns runs;
  runs.add({.processes = 2}, "replicated", work);
  runs.add({.processes = 2, .stage = 1}, "shared", work);
  runs.train();
  CHECK((latest_file("shared", "model.safetensors") ==
         latest_file("replicated", "model.safetensors")));
}

}  // namespace tactus::test
