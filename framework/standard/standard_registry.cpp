#include "tactus/recipes/standard_registry.h"

#include "core/installation.h"
#include "standard/components.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/tasks/torchscript.h"
#include "tasks/bundled.h"

namespace tactus {
namespace {

// A run's weights belong to the code that they were trained with, whatever has become of its file.
std::shared_ptr<Model> script_model(TorchScriptOptions options, const ModelContext& context) {
  const std::filesystem::path own = context.resumed / TorchScriptModel::kExportedFile;
  if (!context.resumed.empty() && std::filesystem::exists(own)) options.file = own;
  return std::make_shared<TorchScriptModel>(options);
}

}  // namespace

Registry standard_registry() {
  Registry registry;
  detail::add_families(registry.families);
  tasks::add_bundled(registry.models);
  registry.models.add<TorchScriptModel>(
      "torchscript", "A module that `torch.jit.save` wrote. Each checkpoint has it as module.pt.",
      script_model);
  detail::add_algorithms(registry.algorithms);
  detail::add_callbacks(registry.callbacks);
  registry.models.mark_bundled();
  registry.families.mark_bundled();
  registry.algorithms.mark_bundled();
  registry.callbacks.mark_bundled();
  registry.default_saver = "checkpoint_saver";
  registry.default_saver_options = "{keep = 2}";
  registry.default_loggers = [](const LogOptions& options) {
    return std::vector<std::shared_ptr<Callback>>{std::make_shared<MetricsLog>(),
                                                  std::make_shared<ProgressLog>(options.interval)};
  };
  // The text that the bundled recipes train on.
  registry.default_environment["TACTUS_CMAKE_MANUAL"] =
      detail::installed_file("share/tactus/cmake-manual");
  registry.default_environment["TACTUS_RECIPES"] = detail::installed_file("share/tactus/recipes");
  return registry;
}

}  // namespace tactus
