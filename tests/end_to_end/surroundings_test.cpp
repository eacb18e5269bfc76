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

}  // namespace tactus::test
