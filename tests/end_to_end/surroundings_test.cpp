#include <csignal>
#include <format>

#include "support/program.h"

namespace tactus::test {
namespace {

// The Project's run inside a line of bash, in which "$@" is the command that trains.
Program in_shell(const std::string& line, const Strings& assignments, int processes = 1) {
  Strings arguments = {"-c", line, "bash", binary_folder() / "tactus"};
  for (const std::string& word : train_arguments(assignments)) arguments.push_back(word);
  arguments.push_back(std::format("--nproc={}", processes));
  return Program(arguments, "/bin/bash");
}

Strings for_hours() {
  return {"train.max_duration=10000000ba", "callbacks.checkpoint_saver.interval=1dur",
          "train.eval_interval=1dur", "log.interval=1ba"};
}

bool has_logged(std::uintmax_t bytes, const fs::path& run = "run") {
  std::error_code absent;
  const std::uintmax_t size = fs::file_size(run / "metrics.jsonl", absent);
  return !absent && size > bytes;
}

// Whether it takes a few hundred more steps.
bool carries_on(Program& program, const fs::path& run = "run") {
  const std::uintmax_t now = has_logged(0, run) ? fs::file_size(run / "metrics.jsonl") : 0;
  return program.wait_until([&] { return has_logged(now + 30'000, run); });
}

}  // namespace

TEST_CASE_METHOD(Project, "a signal that was ignored at the start stays ignored") {
  const int processes = GENERATE(1, 2);
  Program program = in_shell(R"(trap '' HUP INT; exec "$@")", for_hours(), processes);
  REQUIRE(carries_on(program));
  program.send(SIGHUP);
  program.send(SIGINT);
  CHECK(carries_on(program));
  program.send(SIGTERM);
  CHECK(program.finish().status == 128 + SIGTERM);
}

TEST_CASE_METHOD(Project,
                 "a run finishes and saves when its console has gone, or never was there") {
  const int processes = GENERATE(1, 2);
  const char* const line = GENERATE(R"(set -o pipefail; "$@" 2>&1 | head -1)", R"("$@" >&- 2>&-)",
                                    R"("$@" &>/dev/full)");
  CAPTURE(processes, line);
  CHECK(in_shell(line,
                 {"train.max_duration=200ba", "train.eval_interval=1dur",
                  "callbacks.checkpoint_saver.interval=1dur", "log.interval=1ba"},
                 processes)
            .finish()
            .status == 0);
  CHECK(metrics_of("run", "train").size() == 200);
  CHECK(fs::exists("run/checkpoints/checkpoint-200"));
  CHECK(fs::is_empty("run/run.lock"));
}

TEST_CASE_METHOD(Project, "Ctrl-C or a closed terminal saves, though the console has died first") {
  const int processes = GENERATE(1, 2);
  const int signal = GENERATE(SIGINT, SIGHUP);
  Program program = in_shell(R"(exec "$@" &> >(head -1))", for_hours(), processes);
  REQUIRE(carries_on(program));
  program.send(signal);
  // The shell and the kernel each send one.
  if (signal == SIGHUP) {
    program.wait_until([&] {
      program.send(SIGHUP);
      return fs::exists("run/checkpoints");
    });
  }
  CHECK(program.finish().status == 128 + signal);
  CHECK(fs::exists("run/checkpoints/latest"));
}

TEST_CASE_METHOD(Project, "a token store that is cut short in mid-run stops it with the cause") {
  Strings settings = for_hours();
  settings.insert(settings.end(), {"data.train.cache=store", "data.eval.enabled=false"});
  // Planning a batch in tokens touches the store before loading it does.
  settings.emplace_back(GENERATE("train.batch_size=8", "train.batch_size=64tok"));
  Program program(train_arguments(settings));
  REQUIRE(carries_on(program));
  for (const fs::directory_entry& file : fs::directory_iterator("store")) {
    if (file.path().extension() == ".tokens") fs::resize_file(file, 0);
  }
  const Outcome outcome = program.finish();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring(".tokens: the file was cut short"));
}

TEST_CASE_METHOD(Project, "a run follows its folder to a new name, and stops if it is deleted") {
  Program program(train_arguments(for_hours()));
  REQUIRE(carries_on(program));
  fs::rename("run", "renamed");
  REQUIRE(carries_on(program, "renamed"));
  program.send(SIGUSR1);
  REQUIRE(program.wait_until([] { return fs::exists("renamed/checkpoints/latest"); }));
  CHECK(fs::is_symlink("run"));
  CHECK_THAT(contents_of("renamed/train.log"), ContainsSubstring("has been renamed to"));

  REQUIRE(carries_on(program));
  fs::remove_all("renamed");
  const Outcome outcome = program.finish();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("run: the run folder has been deleted"));
}

}  // namespace tactus::test
