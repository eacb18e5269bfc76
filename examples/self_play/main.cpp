// A network learns noughts and crosses by playing against itself. The program trains it a little at
// a time, and in between has it play against random moves.
//
//   self_play [FOLDER [DURATION]]
#include <torch/utils.h>

#include <format>
#include <iostream>

#include "player.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/data/replay_buffer.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/train/trainer.h"

namespace {

/// Plays new games as training goes on. Checkpoints carry the buffer and the random numbers.
class SelfPlay : public tactus::ReplayBuffer {
 public:
  explicit SelfPlay(std::shared_ptr<Player> player)
      : ReplayBuffer({.capacity = 5'000, .min_size = 500}), player_(std::move(player)) {}

 private:
  void collect(tactus::RandomKey /*key*/, const tactus::State& state,
               tactus::Control& control) override {
    if (state.timestamp().batch % 4 != 0) return;
    for (torch::Tensor boards = torch::zeros({32, 9}); boards.size(0) > 0;) {
      // Only the network runs in infer(), which takes back any random numbers that it draws.
      torch::Tensor worth;
      control.infer([&](tactus::Model& /*model*/) { worth = player_->worth_of_moves(boards); });
      // To the player who made it, a board is worth the opposite of the best reply.
      add({{"boards", game::randomly_turned(-boards)}, {"worth", -worth.amax(1)}});
      const torch::Tensor explores = torch::rand({boards.size(0), 1}) < 0.5;
      const torch::Tensor scores = torch::where(explores, torch::rand_like(worth), worth);
      boards = game::handed_over(game::after_best(boards, scores));
    }
  }

  std::shared_ptr<Player> player_;
};

/// The player moves second, which is the harder side.
std::string match_against_chance(Player& player) {
  constexpr std::int64_t kGames = 1000;
  std::int64_t won = 0;
  std::int64_t lost = 0;
  torch::Tensor boards = torch::zeros({kGames, 9});
  for (bool is_players = false; boards.size(0) > 0; is_players = !is_players) {
    boards = game::after_best(
        boards, is_players ? player.worth_of_moves(boards) : torch::rand_like(boards));
    (is_players ? won : lost) += game::has_won(boards).sum().item<std::int64_t>();
    boards = game::handed_over(boards);
  }
  return std::format("won {} and lost {} of {} games", won, lost, kGames);
}

void train(const std::filesystem::path& folder, const char* duration) {
  using namespace tactus;
  torch::manual_seed(0);  // for the first weights
  const auto player = std::make_shared<Player>();
  Trainer trainer({
      .model = player,
      .batch_source = std::make_shared<SelfPlay>(player),
      .optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 5e-3}),
      .schedule = std::make_shared<CosineSchedule>(),
      .callbacks = {std::make_shared<CheckpointSaver>(
                        CheckpointSaverOptions{.interval = "0.1dur", .keep = 2}),
                    std::make_shared<MetricsLog>()},
      .run = {.dir = folder, .threads = 1},  // more would only wait for each other
      .train = {.max_duration = duration, .batch_size = 128},
  });

  const auto report = [&](Model& /*model*/) {
    std::cout << std::format("After {} batches it {}\n", trainer.state().timestamp().batch,
                             match_against_chance(*player));
  };
  trainer.infer(report);
  for (bool is_finished = false; !is_finished;) {
    is_finished = trainer.fit("0.125dur").finished;
    trainer.infer(report);
  }
  trainer.close();
}

}  // namespace

int main(int argc, char** argv) try {
  train(argc > 1 ? argv[1] : "runs/self_play", argc > 2 ? argv[2] : "2400ba");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
