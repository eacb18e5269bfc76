#include <sys/stat.h>

#include <csignal>

#include "core/json.h"
#include "support/program.h"

namespace tactus::test {
namespace {

// It would run for hours, and saves only when told to.
Strings endless_run() {
  return {"train.max_duration=10000000ba", "scheduler.t_max=10000000ba",
          "callbacks.checkpoint_saver.interval=1dur", "train.eval_interval=1dur"};
}

bool is_training() {
  std::error_code absent;
  const auto size = fs::file_size("run/metrics.jsonl", absent);
  return !absent && size > 0;
}

nlohmann::json latest_state() {
  return detail::read_json_object("run/checkpoints/latest/state.json");
}

}  // namespace

TEST_CASE_METHOD(Project, "a signal finishes the step, saves, and exits with 128 + its number") {
  const int signal = GENERATE(SIGTERM, SIGINT);
  Strings settings = endless_run();
  Program program(train_arguments(settings));
  REQUIRE(program.wait_until(is_training));
  program.send(signal);
  CHECK(program.finish().status == 128 + signal);
  const std::int64_t batch = latest_state()["clock"]["now"]["batch"];
  CHECK(std::ssize(metrics_of("run", "train")) == batch);

  settings.push_back("train.max_duration=" + std::to_string(batch + 7) + "ba");
  train(settings);
  settings.emplace_back("run.dir=unbroken");
  train(settings);
  CHECK(contents_of("run/checkpoints/latest/model.safetensors") ==
        contents_of("unbroken/checkpoints/latest/model.safetensors"));
  CHECK(metrics_of("run") == metrics_of("unbroken"));
}

TEST_CASE_METHOD(Project,
                 "a signal cuts an evaluation short, and the resumed run makes up for it") {
  write("held-out.txt", small_corpus(40'000));
  const Strings settings = {"train.max_duration=1ba"};
  Program program(train_arguments(settings));
  REQUIRE(program.wait_until(is_training));
  program.send(SIGTERM);
  CHECK(program.finish().status == 128 + SIGTERM);
  CHECK(latest_state()["position"] == "BATCH_END");
  train(settings);
  CHECK(metrics_of("run", "train").size() == 1);
  CHECK(metrics_of("run", "eval").size() == 1);
}

TEST_CASE_METHOD(
    Project,
    "SIGUSR1 saves and goes on, a second process is refused, and a dead one's lock is not") {
  Program program(train_arguments(endless_run()));
  REQUIRE(program.wait_until(is_training));
  program.send(SIGUSR1);
  REQUIRE(program.wait_until([] { return fs::exists("run/checkpoints/latest"); }));
  const auto size = fs::file_size("run/metrics.jsonl");
  CHECK(program.wait_until([&] { return fs::file_size("run/metrics.jsonl") > size; }));

  CHECK_THAT(run_tactus(train_arguments(endless_run())).err,
             ContainsSubstring("another process is training"));
  program.send(SIGKILL);
  program.finish();
  CHECK_THAT(train({"train.max_duration=1ba"}).err, ContainsSubstring("Resuming from"));
}

TEST_CASE_METHOD(Project, "a second signal exits at once, even from a save that hangs") {
  Program program(train_arguments(endless_run()));
  REQUIRE(program.wait_until(is_training));
  // Opening a pipe that nobody reads blocks for ever.
  const fs::path writing = "run/checkpoints/.writing-" +
                           detail::read_json_object("run/run.json")["id"].get<std::string>();
  fs::create_directories(writing);
  REQUIRE(mkfifo((writing / "optimizer.safetensors").c_str(), 0600) == 0);

  program.send(SIGTERM);
  REQUIRE(program.wait_until([&] { return fs::exists(writing / "model.safetensors"); }));
  program.send(SIGINT);
  CHECK(program.finish().status == 128 + SIGINT);
}

}  // namespace tactus::test
