#include "support/program.h"

namespace tactus::test {

TEST_CASE_METHOD(Project, "checkpoint list and verify show what a run holds") {
  train({"callbacks.checkpoint_saver.keep_every=2"});
  CHECK_THAT(run_tactus({"checkpoint", "list", "run"}).out,
             ContainsSubstring("checkpoint-4\n") &&
                 ContainsSubstring("checkpoint-8  (milestone)") &&
                 ContainsSubstring("checkpoint-12  (latest)"));
  CHECK(run_tactus({"checkpoint", "verify", "run"}).status == 0);

  flip_bit("run/checkpoints/checkpoint-8/vocab.txt", 3);
  const Outcome outcome = run_tactus({"checkpoint", "verify", "run/checkpoints"});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.out, ContainsSubstring("FAILED  run/checkpoints/checkpoint-8/vocab.txt") &&
                              ContainsSubstring("ok      run/checkpoints/checkpoint-12"));
  CHECK(run_tactus({"checkpoint", "verify", "run/checkpoints/latest"}).status == 0);
  CHECK(run_tactus({"checkpoint", "verify", "nowhere"}).status == 2);
}

// The fixture was written by the first version of the format. Never regenerate it.
TEST_CASE_METHOD(Workspace, "a run of format 1 opens, and continues as it did then") {
  // It was trained on a CPU, and a GPU's attention draws other dropout.
  const OnCpuOnly cpu;
  fs::copy(source_folder() / "tests/fixtures/format-1", ".", fs::copy_options::recursive);
  const std::vector<nlohmann::json> expected = metrics_of("run");
  CHECK(run_tactus({"checkpoint", "verify", "run"}).status == 0);
  CHECK(run_tactus({"predict", "run", "the [MASK] purrs"}).status == 0);
  CHECK_THAT(train().err, ContainsSubstring("Resuming from run/checkpoints/checkpoint-4") &&
                              !ContainsSubstring("cuda_graphs"));

  const std::vector<nlohmann::json> actual = metrics_of("run");
  REQUIRE(actual.size() == expected.size());
  for (std::size_t line = 0; line < expected.size(); ++line) {
    CHECK(actual[line]["token"] == expected[line]["token"]);
    CHECK_THAT(actual[line]["loss"].get<double>(),
               WithinRel(expected[line]["loss"].get<double>(), 1e-4));
  }
}

}  // namespace tactus::test
