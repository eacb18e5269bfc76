#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "ops/reading.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

/// What the run remembers of bad steps. Checkpoints carry it.
struct RecoveryState {
  std::int64_t skips_in_a_row = 0;
  std::int64_t good_steps = 0;
  double average_loss = 0;
  /// For each rollback, the first and last batch that it leaves out, counting from 1.
  std::vector<std::pair<std::int64_t, std::int64_t>> rollbacks;

  bool leaves_out(std::int64_t batch) const;
};

enum class StepAction : std::uint8_t { Apply, Skip, RollBack };

struct StepHealth {
  std::int64_t batch;
  ops::Reading loss;
  ops::Reading gradient_norm;
  ops::Reading loss_scale = 1;
};

/// Decides what becomes of a step whose gradient is ready, and notes it in `state`. It throws
/// when the run has used up its skips or its rollbacks. `can_roll_back` is asked only if needed.
StepAction check_step(const StepHealth& step, const RecoveryOptions& options, RecoveryState& state,
                      const std::function<bool()>& can_roll_back);

}  // namespace tactus::detail
