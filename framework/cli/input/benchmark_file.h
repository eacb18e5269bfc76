#pragma once

#include "cli/commands.h"
#include "tactus/config/value.h"
#include "tactus/train/trainer.h"

// The benchmark that `eval --input FILE --format TYPE` names.
namespace tactus::detail {

/// Its table, as a recipe would have it: from the flags, and from each `--set data.eval.KEY=VALUE`,
/// which this takes out of `source`.
Value take_benchmark_table(const EvalRequest& request, RecipeSource& source,
                           const Registry& registry);

std::shared_ptr<const Dataset> build_benchmark(const std::string& type, const Value& table,
                                               const std::shared_ptr<const Model>& model,
                                               const Registry& registry);

/// Has the setup's benchmarks obey --limit and --output, which must replace none of `inputs`.
void apply_benchmark_flags(const EvalRequest& request, TrainerSetup& setup,
                           const std::vector<std::filesystem::path>& inputs);

}  // namespace tactus::detail
