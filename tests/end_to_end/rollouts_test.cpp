#include <chrono>
#include <csignal>
#include <thread>

#include "support/grpo_project.h"

namespace tactus::test {
namespace {

// Its reward is a script, which runs the file `harm` if it is shown the row named in `victim`. Each
// rollout has two updates, so the checkpoint at batch 3 is in the middle of one.
struct JudgedProject : GrpoProject {
  JudgedProject() {
    write("judge.sh", R"sh(rows=$(cat)
if [ -e harm ] && printf '%s' "$rows" | grep -q -f victim; then touch harmed; . ./harm; fi
printf '%s\n' "$rows" | awk '{print length($0) % 3}'
)sh");
    // The last prompt of the third rollout, which the last of several processes answers.
    write("victim", "row-8");
  }

  static Strings judged() {
    return {"rewards.command.command=[sh, judge.sh]", "model.updates_per_rollout=2"};
  }

  static void check_as_unbroken(int processes = 1) {
    fs::remove("harm");
    for (const std::string run : {"run", "unbroken"}) {
      const Strings settings = judged() + Strings{"run.dir=" + run};
      processes == 1 ? train(settings) : train_on(processes, settings);
    }
    for (const std::string file : {"model.safetensors", "optimizer.safetensors"}) {
      CHECK((contents_of("run/checkpoints/latest/" + file) ==
             contents_of("unbroken/checkpoints/latest/" + file)));
    }
    CHECK(metrics_of("run") == metrics_of("unbroken"));
  }
};

// The loss is often 0 but for its rounding, so the bound is absolute.
void check_same_rollouts(const fs::path& run, const fs::path& reference) {
  const std::vector<nlohmann::json> actual = metrics_of(run);
  const std::vector<nlohmann::json> expected = metrics_of(reference);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t line = 0; line < expected.size(); ++line) {
    for (const auto& [key, value] : expected[line].items()) {
      CAPTURE(line, key);
      if (value.is_number_float()) {
        REQUIRE_THAT(actual[line].at(key).get<double>(), WithinAbs(value.get<double>(), 1e-4));
      } else {
        REQUIRE(actual[line].at(key) == value);
      }
    }
  }
}

}  // namespace

TEST_CASE_METHOD(JudgedProject,
                 "a reward command that fails stops the run with its cause and a save") {
  const auto [harm, cause] = GENERATE(table<std::string, std::string>({
      {"echo out of ink >&2; exit 3", "out of ink"},
      {"echo splendid; exit", "splendid"},
      {"exec sleep 30", "1s"},
  }));
  write("harm", harm);
  const Outcome outcome =
      run_tactus(train_arguments(judged() + Strings{"rewards.command.timeout=1s"}));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(R"(batch 5: the reward "command" failed)") &&
                              ContainsSubstring(cause));
  CHECK(fs::exists("run/checkpoints/checkpoint-4"));
  if (cause == "out of ink") check_as_unbroken();
}

TEST_CASE_METHOD(JudgedProject, "a reward that fails in one of two processes saves the run") {
  const auto [victim, place, saved] = GENERATE(table<std::string, std::string, std::string>(
      {{"row-8", "batch 5: on rank 1", "checkpoint-4"},
       {"held-1", R"(evaluator "eval")", "checkpoint-3"}}));
  write("victim", victim);
  write("harm", "echo out of ink >&2; exit 3");
  const Outcome outcome = run_tactus(job_arguments(2, judged()));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(place) && ContainsSubstring("out of ink"));
  CHECK(fs::exists("run/checkpoints/" + saved));
  check_as_unbroken(2);
}

TEST_CASE_METHOD(JudgedProject, "a run that is killed or ended in a rollout resumes bit for bit") {
  const int signal = GENERATE(SIGKILL, SIGTERM);
  write("harm", "exec sleep 15");
  Program program(train_arguments(judged()));
  REQUIRE(program.wait_until(
      [] { return fs::exists("harmed") && fs::exists("run/checkpoints/checkpoint-3"); }));
  const auto start = std::chrono::steady_clock::now();
  program.send(signal);
  CHECK(program.finish().status == (signal == SIGKILL ? -SIGKILL : 128 + SIGTERM));
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(10));
  CHECK(fs::exists("run/checkpoints/checkpoint-4") == (signal == SIGTERM));
  check_as_unbroken();
}

TEST_CASE_METHOD(GrpoProject, "SIGTERM does not wait for a rollout's answers") {
  // It would write for minutes.
  Program program(train_arguments(
      {"model.generations=5000", "model.answers_at_once=1", "model.max_new_tokens=100"}));
  REQUIRE(program.wait_until([] { return fs::exists("run/recipe.toml"); }));
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  const auto start = std::chrono::steady_clock::now();
  program.send(SIGTERM);
  CHECK(program.finish().status == 128 + SIGTERM);
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(10));
}

TEST_CASE_METHOD(JudgedProject, "GRPO on two processes is that on one, which can resume it") {
  const Strings settings =
      judged() + GENERATE(Strings{"model.mask_truncated=false"},
                          Strings{"distributed.zero_stage=3", "algorithms.lora.rank=2",
                                  "model.beta=0.1", "train.microbatch_size=4"},
                          Strings{"distributed.tensor_parallel=2"});
  CAPTURE(settings);
  const Strings alone = settings + Strings{"distributed.tensor_parallel=1"};
  train(alone + Strings{"run.dir=alone"});
  train_on(2, settings);
  check_same_rollouts("run", "alone");
  train(alone + Strings{"run.resume=checkpoint-3"});
  check_same_rollouts("run", "alone");
}

TEST_CASE_METHOD(GrpoProject,
                 "a run of GRPO is checked, scored, reported and used like any other") {
  const Strings held_out = {"data.eval.enabled=false", "data.train.held_out=0.2"};
  Strings check = train_arguments(held_out + Strings{"model.updates_per_rollout=2"});
  check[0] = "check";
  CHECK_THAT(run_tactus(check).out,
             ContainsSubstring("6 batches an epoch") && ContainsSubstring("ran, with a loss of"));

  CHECK_THAT(train(held_out).err, ContainsSubstring("  reward 0."));
  const auto scored = nlohmann::json::parse(run_tactus({"eval", "run", "--json"}).out);
  CHECK(scored.at("reward") == metrics_of("run", "eval").back().at("reward"));
  REQUIRE(run_tactus({"report", "run", "--output", "report.html"}).status == 0);
  CHECK_THAT(contents_of("report.html"), ContainsSubstring("advantage"));

  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  CHECK_THAT(contents_of("folder/config.json"), ContainsSubstring("LlamaForCausalLM"));
  const Outcome written = run_tactus({"generate", "run", "w5", "--max-new-tokens=4"});
  CHECK(written.status == 0);
  CHECK(written.out == run_tactus({"generate", "folder", "w5", "--max-new-tokens=4"}).out);
}

}  // namespace tactus::test
