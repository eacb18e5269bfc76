// Kills the program again and again. scripts/soak runs it at length.
#include <csignal>
#include <iostream>
#include <random>
#include <thread>

#include "core/strings.h"
#include "support/program.h"
#include "support/soak.h"

namespace tactus::test {
namespace {

using std::chrono::microseconds;

// Two savers, pruning, milestones, a best, microbatches and dropout.
Strings soak_settings(const std::string& dir) {
  return {"run.dir=" + dir,
          "train.max_duration=40ep",
          "train.microbatch_size=5",
          "train.eval_interval=3ep",
          "model.hidden_size=64",
          "model.intermediate_size=256",
          "callbacks.checkpoint_saver.interval=3ba",
          "callbacks.checkpoint_saver.keep=1",
          "callbacks.checkpoint_saver.keep_every=25",
          "callbacks.light.type=checkpoint_saver",
          "callbacks.light.folder=light",
          "callbacks.light.interval=2ep",
          "callbacks.light.keep=2",
          "callbacks.light.best_metric=loss",
          "callbacks.light.weights_only=true"};
}

bool is_saving() { return is_saving_in("run/checkpoints") || is_saving_in("run/light"); }

std::uintmax_t log_size() {
  return fs::exists("run/train.log") ? fs::file_size("run/train.log") : 0;
}

class Killer {
 public:
  Killer(unsigned seed, microseconds whole_run) : random_(seed), whole_run_(whole_run) {}

  // Runs the command once, and returns whether it got to the end.
  bool attempt() {
    const std::uintmax_t logged = log_size();
    Program program(train_arguments(soak_settings("run")));
    const auto aim = random_() % 4;
    // One kill in four may come at any time from the launch on, and two aim at a save.
    if (aim > 0) program.wait_until([&] { return log_size() > logged; });
    pause_up_to(aim == 0 ? whole_run_ / 2 : whole_run_ / 10);
    if (aim > 1) {
      program.wait_until(is_saving);
      pause_up_to(microseconds(3000));
    }
    program.send(SIGKILL);

    const Outcome outcome = program.finish();
    INFO(outcome.err);
    REQUIRE((outcome.status == 0 || outcome.status == -SIGKILL));
    // A kill may come between the last save and the exit, and the next start then warns of that.
    for (const std::string& line : detail::split(outcome.err, '\n')) {
      REQUIRE_THAT(
          line, !ContainsSubstring("warning") || ContainsSubstring("the run has already finished"));
    }
    if (outcome.status == 0) return true;
    ++kills;
    if (log_size() > logged && is_saving()) ++kills_in_saves;
    return false;
  }

  int kills = 0;
  int kills_in_saves = 0;

 private:
  void pause_up_to(microseconds longest) {
    std::this_thread::sleep_for(microseconds(random_() % longest.count()));
  }

  std::mt19937 random_;
  microseconds whole_run_;
};

void check_same_as_unbroken() {
  REQUIRE(metrics_of("run") == metrics_of("unbroken"));
  for (const fs::path folder : {"checkpoints", "light"}) {
    REQUIRE(names_in("run" / folder) == names_in("unbroken" / folder));
    for (const std::string& name : names_in("run" / folder)) {
      const fs::path weights = folder / name / "model.safetensors";
      REQUIRE((contents_of("run" / weights) == contents_of("unbroken" / weights)));
    }
  }
}

}  // namespace

TEST_CASE_METHOD(Project, "runs killed at random moments end exactly as an unbroken one",
                 "[soak]") {
  const int wanted = from_environment("TACTUS_SOAK_KILLS", 20);
  const auto start = std::chrono::steady_clock::now();
  train(soak_settings("unbroken"));
  Killer killer(from_environment("TACTUS_SOAK_SEED", 1),
                std::chrono::duration_cast<microseconds>(std::chrono::steady_clock::now() - start));

  int runs = 0;
  for (; killer.kills < wanted; ++runs) {
    fs::remove_all("run");
    while (killer.kills < wanted && !killer.attempt()) {
    }
    train(soak_settings("run"));
    check_same_as_unbroken();
  }
  std::cout << "soak: " << killer.kills << " kills, " << killer.kills_in_saves
            << " during a save, over " << runs << " runs\n";
  CHECK(killer.kills_in_saves > 0);
}

}  // namespace tactus::test
