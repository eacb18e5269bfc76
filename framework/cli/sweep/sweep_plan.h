#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/sweep/sweep_command.h"
#include "cli/sweep/sweep_grid.h"
#include "report/run_scores.h"

namespace tactus::detail {

struct SweepRun {
  GridPoint point;
  std::filesystem::path dir;
  /// The sweep's own, then the point's, then that of run.dir.
  std::vector<std::string> assignments;
  bool is_finished = false;
  /// As in RunStanding.
  std::vector<std::string> earlier_lengths;
  /// That of its process, or minus the signal that killed it.
  int status = 0;
};

/// How runs are ranked.
struct Objective {
  MetricName name;
  bool lower_is_better = true;
  /// Each run counts with its best value, and not its last.
  bool takes_best = false;
  /// Otherwise a run that keeps a best checkpoint counts with its value there.
  bool follows_checkpoint = false;
};

struct SweepPlan {
  std::filesystem::path dir;
  std::vector<SweepRun> runs;
  Objective objective;
};

/// Reads every run's recipe, and sees which runs are finished. It writes nothing there, and throws
/// an InputError that lists each mistake once.
SweepPlan plan_sweep(const RecipeSource& source, const SweepRequest& request,
                     const Registry& registry);

}  // namespace tactus::detail
