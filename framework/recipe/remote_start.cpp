#include "recipe/remote_start.h"

#include <optional>

#include "checkpoint/run_folder.h"
#include "distributed/launch.h"
#include "distributed/process_group.h"
#include "interop/trainer/storage_mirror.h"
#include "tactus/core/errors.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

void fetch_before_reading(const RecipeSource& source, World& world) {
  RunOptions run;
  DistributedOptions distributed;
  TrainOptions train;
  try {
    Problems problems;
    const Value tree = read_given_tree(source, problems);
    if (tree.find("run.remote") == nullptr) return;
    OptionSet::of(run).read(*tree.find("run"), "[run]", problems);
    if (const Value* const table = tree.find("distributed")) {
      OptionSet::of(distributed).read(*table, "[distributed]", problems);
    }
    if (const Value* const length = tree.find("train.max_duration")) {
      train.max_duration = OptionType<Time>::read(*length);
    }
    problems.throw_if_any();
    validated(run);
  } catch (const InputError&) {
    return;
  }
  fork_supervisor();
  world.join(std::chrono::nanoseconds(distributed.timeout.count()));
  std::optional<RunLock> lock;
  if (world.group()->is_first()) lock.emplace(run.dir);
  fetch_from_remote(run, train.max_duration, *world.group());
}

}  // namespace tactus::detail
