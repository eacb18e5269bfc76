// Kills the examples that drive a Trainer themselves. TACTUS_EXAMPLE_KILLS=20 runs them at their
// full length, and kills each that often.
#include <csignal>
#include <random>
#include <thread>

#include "support/program.h"
#include "support/soak.h"

namespace tactus::test {
namespace {

// All that training has left in a run's folder, but for what measures time.
nlohmann::json bits_of_example(const fs::path& run) {
  nlohmann::json bits = {{"metrics", metrics_of(run)}};
  for (const char* const file :
       {"model.safetensors", "optimizer.safetensors", "state.safetensors"}) {
    bits[file] = std::hash<std::string>()(contents_of(run / "checkpoints/latest" / file));
  }
  return bits;
}

fs::path latest_of_killed_run() {
  std::error_code none_yet;
  return fs::read_symlink("killed/checkpoints/latest", none_yet);
}

}  // namespace

TEST_CASE_METHOD(Workspace, "an example that is killed at random moments ends as an unbroken run",
                 "[soak]") {
  using Clock = std::chrono::steady_clock;
  const auto [name, brief] = GENERATE(
      table<std::string, std::string>({{"cnn", "20ba"}, {"gan", "60ba"}, {"self_play", "40ba"}}));
  CAPTURE(name);
  const int long_form = from_environment("TACTUS_EXAMPLE_KILLS", 0);
  const auto arguments = [&](const std::string& folder) {
    return long_form > 0 ? Strings{folder} : Strings{folder, brief};
  };
  const OnCpuOnly on_cpu;
  const auto run_to_end = [&](const std::string& folder) {
    const Outcome outcome = Program(arguments(folder), name).finish();
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  };
  const Clock::time_point start = Clock::now();
  run_to_end("unbroken");
  const Clock::duration longest_pause = (Clock::now() - start) / (long_form > 0 ? 5 : 100);

  std::mt19937_64 random(from_environment("TACTUS_SOAK_SEED", 1));
  for (int kills = 0; kills < std::max(long_form, 1);) {
    const fs::path before = latest_of_killed_run();
    Program program(arguments("killed"), name);
    // Every other kill comes after a new checkpoint, and the rest at any time from the launch on.
    if (kills % 2 == 0) program.wait_until([&] { return latest_of_killed_run() != before; });
    std::this_thread::sleep_for(Clock::duration(random() % longest_pause.count()));
    program.send(SIGKILL);
    const Outcome outcome = program.finish();
    INFO(outcome.err);
    REQUIRE((outcome.status == 0 || outcome.status == -SIGKILL));
    if (outcome.status != 0) {
      ++kills;
    } else {
      REQUIRE(bits_of_example("killed") == bits_of_example("unbroken"));
      fs::remove_all("killed");
    }
  }
  run_to_end("killed");
  CHECK(bits_of_example("killed") == bits_of_example("unbroken"));
}

TEST_CASE_METHOD(Workspace,
                 "the program of the LibTorch tutorial learns, and reads back its module") {
  const Outcome outcome = Program({}, "docs_libtorch-tutorial").finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::vector<nlohmann::json> scores = metrics_of("runs/surrogate", "eval");
  CHECK(scores.back().at("loss") < scores.front().at("loss").get<double>() / 10);
}

}  // namespace tactus::test
