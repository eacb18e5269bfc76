// Trains on a RandomWalk as a user's program would, with no command to join the job for it.
//
//   walker PROCESSES FOLDER [KILLED_AT_BATCH]
//
// The source of a folder named "apart" keeps its position as each rank's own.
#include <csignal>
#include <utility>

#include "distributed/launch.h"
#include "support/random_walk.h"
#include "tactus/core/log.h"

namespace {

using namespace tactus;

struct WalkOfEachRank : test::RandomWalk {
  using RandomWalk::RandomWalk;

  void save_state(SavedState& /*saved*/) const override {}
  void save_rank_state(SavedState& saved) const override { RandomWalk::save_state(saved); }
  void load_rank_state(const SavedState& saved) override { RandomWalk::load_state(saved); }
};

void walk(const std::string& folder, std::int64_t killed_at) {
  // One Trainer comes and goes before the others, and one lives beside the one that counts.
  TrainerSetup unsaved = test::walk_setup({});
  unsaved.callbacks.clear();
  Trainer(unsaved).close();
  Trainer other(std::move(unsaved));

  TrainerSetup setup = test::walk_setup(folder);
  if (folder == "apart") setup.batch_source = std::make_shared<WalkOfEachRank>(test::kWalkLength);
  Trainer trainer(std::move(setup));
  trainer.on(Event::BATCH_END, [killed_at](const State& state, Control& /*control*/) {
    if (state.timestamp().batch == killed_at) std::raise(SIGKILL);
  });
  other.fit();
  trainer.fit();
  trainer.close();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (const int processes = std::stoi(std::exchange(arguments.at(0), "1")); processes > 1) {
    return tactus::detail::launch_locally(processes, arguments, /*through_mpi=*/true);
  }
  try {
    walk(arguments.at(1), arguments.size() > 2 ? std::stoi(arguments[2]) : -1);
    return 0;
  } catch (const Error& error) {
    log::write(log::Level::Error, error.what());
    return 1;
  }
}
