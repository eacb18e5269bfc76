#pragma once

#include <string>
#include <vector>

#include "distributed/world.h"
#include "recipe/recipe_source.h"

namespace tactus {

struct Registry;

namespace detail {

/// The flags of `sweep`. Those that are left empty follow the recipe.
struct SweepRequest {
  /// Each is `key=a,b`.
  std::vector<std::string> over;
  std::string metric;
  std::string evaluator;
  /// "min" or "max".
  std::string mode;
  /// "best" or "last".
  std::string rank_by;
  int processes = 1;
  bool json = false;
};

/// Trains each run in a child process. It prints the ranking, and then throws if any run failed.
void sweep_command(const RecipeSource& source, const SweepRequest& request,
                   const Registry& registry);

/// What a sweep has a child process do first: builds one run, to find the mistakes that only its
/// data or its model can show, and sees that it has the metric.
void check_sweep_run(const RecipeSource& source, const SweepRequest& request,
                     const Registry& registry, const std::shared_ptr<World>& world);

}  // namespace detail
}  // namespace tactus
