#include <csignal>

#include "core/json.h"
#include "support/jobs.h"

namespace tactus::test {
namespace {

Strings sabotage(const std::string& harm) {
  return {"algorithms.saboteur.harm=" + harm, "distributed.zero_stage=2",
          "distributed.bucket_mib=0.004"};
}

Outcome sabotaged_job(const Strings& assignments) {
  return Program(job_arguments(3, assignments), "sabotaged").finish();
}

}  // namespace

TEST_CASE_METHOD(Project, "a rank that throws, dies or hangs ends the job, and is named") {
  const auto [harm, message] = GENERATE(table<std::string, std::string>({
      {"throw", R"(rank 1: algorithm "saboteur" failed at AFTER_LOSS: sabotage)"},
      {"kill", "rank 1 was killed by signal 9"},
      {"hang", "rank 1 did not answer within 8s"},
  }));
  const Outcome outcome = sabotaged_job(sabotage(harm) + Strings{"distributed.timeout=8s"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(run_tactus({"checkpoint", "verify", "run"}).status == 0);
}

TEST_CASE_METHOD(Project, "a signal to one rank makes all save the same step") {
  const Outcome outcome = sabotaged_job(sabotage("terminate"));
  INFO(outcome.err);
  CHECK(outcome.status == 128 + SIGTERM);
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-4", "checkpoint-6", "latest"});
  train();
  train({"run.dir=alone"});
  check_same_metrics("run", "alone");
}

TEST_CASE_METHOD(Project, "a signal to the launcher saves and ends the job") {
  Program program(job_arguments(
      2, {"train.max_duration=10000000ba", "callbacks.checkpoint_saver.interval=1dur"}));
  REQUIRE(program.wait_until(
      [] { return fs::exists("run/metrics.jsonl") && fs::file_size("run/metrics.jsonl") > 0; }));
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP);
  program.send(signal);
  CHECK(program.finish().status == 128 + signal);
  CHECK(detail::read_json_object("run/checkpoints/latest/manifest.json")["batch"] ==
        metrics_of("run", "train").size());
}

TEST_CASE_METHOD(Project, "one rank's request to stop stops all") {
  train_on(3, sabotage("stop"), "sabotaged");
  CHECK(metrics_of("run").back()["kind"] == "eval");
  CHECK(metrics_of("run").back()["batch"] == 6);
}

TEST_CASE_METHOD(Project, "the first rank's scale of the rate is that of all, or the job ends") {
  const Strings sharded = {"distributed.zero_stage=1"};
  const Strings scaler = {"callbacks.lone_scaler.too_late=false"};
  train_on(2, sharded + scaler, "sabotaged");
  train_on(1, scaler + Strings{"run.dir=alone"}, "sabotaged");
  check_same_metrics("run", "alone");

  const Outcome outcome = sabotaged_job({"run.dir=late", "callbacks.lone_scaler.too_late=true"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("the processes have stepped at different rates"));
}

TEST_CASE_METHOD(Project, "a NaN on one rank is skipped or rolled back by all") {
  const Strings settings =
      sabotage("poison") +
      GENERATE(Strings{}, Strings{"recovery.rollback=true", "recovery.skip_batches=2",
                                  "distributed.zero_stage=3"});
  train_on(3, settings, "sabotaged");
  train_on(1, settings + Strings{"run.dir=alone", "algorithms.saboteur.rank=0"}, "sabotaged");
  CHECK(metrics_of("run", "train").at(5)["loss"].is_null());
  check_same_metrics("run", "alone");
}

TEST_CASE_METHOD(Project,
                 "when one rank runs out of memory, all redo the step with smaller microbatches") {
  const std::string way = GENERATE("reduce=step", "reduce=microbatch", "zero_stage=3");
  const Outcome outcome =
      train_on(2, sabotage("exhaust") + Strings{"distributed." + way}, "sabotaged");
  CHECK_THAT(outcome.err, ContainsSubstring("need too much memory"));
  CHECK(detail::read_json_object("run/checkpoints/latest/state.json")["microbatch_size"] < 4);
  train({"run.dir=alone"});
  check_same_metrics("run", "alone");
}

}  // namespace tactus::test
