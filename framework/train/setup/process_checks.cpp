#include "train/setup/process_checks.h"

#include <format>

#include "config/layering.h"
#include "config/toml.h"
#include "core/json.h"
#include "core/strings.h"
#include "tactus/checkpoint/manifest.h"
#include "train/adapter.h"

namespace tactus::detail {

void check_processes_match(const RunContext& run) {
  ProcessGroup& group = *run.data.group;
  if (group.size() == 1) return;
  const TrainerSetup& setup = run.setup;
  nlohmann::json own = {
      {"data or vocabulary", run.fingerprints},
      {"seed", setup.run.seed},
      {"kind of device", !run.data.device.is_cpu()},
      {"precision", run.data.precision},
      {"run.weight_precision", setup.run.weight_precision},
      {"train.batch_size", setup.train.batch_size.count},
      {"train.max_duration", setup.train.max_duration.to_string()},
      {"[distributed]",
       {setup.distributed.zero_stage, setup.distributed.reduce, setup.distributed.bucket_mib,
        setup.distributed.tensor_parallel.value_or(1)}},
      {"checkpoint to start from; all must see the same run.dir", run.data.clock.now().batch}};
  for (const auto& [name, weight] :
       run.data.parallelism().weights().whole_shapes(run.data.model->weights())) {
    own["model"][name] = weight.sizes().vec();
  }

  if (const Adapter* const adapter = adapter_of(*run.data.model)) {
    own["base model's weights"] = adapter->base_checksum();
  }
  for (const auto& [key, value] : flattened(parse_toml(setup.recipe.text, kRecipeFile))) {
    // Paths and hardware may differ between hosts, and the fingerprints cover the data.
    const bool is_local = matches_any({"run.*", "log.*", "*.files", "*.folder", "*.from", "*.vocab",
                                       "train.loader_threads", "train.memory_budget_gib"},
                                      key);
    if (!is_local) own["recipe's " + key] = value;
  }

  const std::vector<std::string> all = group.gather(json_line(own));
  const nlohmann::json first = nlohmann::json::parse(all[0]);
  for (int rank = 1; rank < group.size(); ++rank) {
    const nlohmann::json other = nlohmann::json::parse(all[rank]);
    for (const auto& [what, value] : first.items()) {
      if (other.contains(what) && other[what] == value) continue;
      throw InputError(std::format("rank {} differs from rank 0 in its {}", rank, what));
    }
  }
}

}  // namespace tactus::detail
