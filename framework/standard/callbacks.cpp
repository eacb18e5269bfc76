#include "standard/components.h"
#include "tactus/callbacks/activation_monitor.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/csv_logger.h"
#include "tactus/callbacks/early_stopper.h"
#include "tactus/callbacks/eval_mode_holder.h"
#include "tactus/callbacks/generate.h"
#include "tactus/callbacks/lr_finder.h"
#include "tactus/callbacks/mask_sampler.h"
#include "tactus/callbacks/memory_monitor.h"
#include "tactus/callbacks/mlflow_logger.h"
#include "tactus/callbacks/optimizer_monitor.h"
#include "tactus/callbacks/profiler.h"
#include "tactus/callbacks/reduce_on_plateau.h"
#include "tactus/callbacks/speed_monitor.h"
#include "tactus/callbacks/tensorboard_logger.h"
#include "tactus/callbacks/threshold_stopper.h"

namespace tactus::detail {

void add_callbacks(Catalog<Callback>& all) {
  all.add<CheckpointSaver>(
      "checkpoint_saver",
      "Saves checkpoints. A recipe gets one unless it names a saver that is not `weights_only`.");
  all.add<SpeedMonitor>("speed_monitor", "Logs throughput, and the time spent waiting for data.");
  all.add<MemoryMonitor>("memory_monitor", "Logs the memory in use.");
  all.add<OptimizerMonitor>("optimizer_monitor", "Logs gradient, weight and update norms.");
  all.add<ActivationMonitor>("activation_monitor", "Logs statistics of activations.");
  all.add<EarlyStopper>("early_stopper", "Ends training when a metric has stopped improving.");
  all.add<ThresholdStopper>("threshold_stopper", "Ends training when a metric is good enough.");
  all.add<ReduceOnPlateau>("reduce_on_plateau",
                           "Lowers the learning rate when a metric has stopped improving.");
  all.add<LrFinder>("lr_finder",
                    "Tries rising learning rates in place of training, and suggests one.");
  all.add<EvalModeHolder>("eval_mode_guard",
                          "Holds submodules in eval mode while the rest trains.");
  all.add<MaskSampler>("mask_sampler", "Shows how the model fills in the masks of a few texts.");
  all.add<Generate>("generate", "Shows what the model writes after a few prompts.");
  all.add<Profiler>("profiler", "Records a few batches as a trace for Perfetto or Chrome.");
  all.add<TensorBoardLogger>("tensorboard", "Writes the metrics for TensorBoard.");
  all.add<CsvLogger>("csv_logger", "Writes the metrics as a table.");
  all.add<MlflowLogger>("mlflow", "Sends the recipe, the metrics and logged files to MLflow.");
}

}  // namespace tactus::detail
