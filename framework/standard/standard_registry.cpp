#include "tactus/recipes/standard_registry.h"

#include "tactus/algorithms/alibi.h"
#include "tactus/algorithms/batch_size_warmup.h"
#include "tactus/algorithms/distillation.h"
#include "tactus/algorithms/ema.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/label_smoothing.h"
#include "tactus/algorithms/layer_freezing.h"
#include "tactus/algorithms/lora.h"
#include "tactus/algorithms/low_precision_layernorm.h"
#include "tactus/algorithms/mask_rate_schedule.h"
#include "tactus/algorithms/seq_length_warmup.h"
#include "tactus/algorithms/swa.h"
#include "tactus/bert/bert.h"
#include "tactus/callbacks/activation_monitor.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/csv_logger.h"
#include "tactus/callbacks/early_stopper.h"
#include "tactus/callbacks/eval_mode_holder.h"
#include "tactus/callbacks/generate.h"
#include "tactus/callbacks/mask_sampler.h"
#include "tactus/callbacks/memory_monitor.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/mlflow_logger.h"
#include "tactus/callbacks/optimizer_monitor.h"
#include "tactus/callbacks/profiler.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/callbacks/speed_monitor.h"
#include "tactus/callbacks/tensorboard_logger.h"
#include "tactus/callbacks/threshold_stopper.h"
#include "tactus/distilbert/distilbert.h"
#include "tactus/gpt/gpt2.h"
#include "tactus/llama/qwen.h"
#include "tactus/modernbert/modernbert.h"
#include "tactus/roberta/roberta.h"
#include "tasks/bundled.h"

namespace tactus {
namespace {

void add_families(tasks::Families& all) {
  all.add<bert::Bert>("BERT, MiniLM and others with its architecture.");
  all.add<roberta::Roberta>("RoBERTa.");
  all.add<roberta::XlmRoberta>("XLM-R, which has RoBERTa's architecture.");
  all.add<distilbert::DistilBert>("DistilBERT.");
  all.add<modernbert::ModernBert>(
      "ModernBERT: rotary positions, pre-norm, GeGLU and sliding windows.");
  all.add<gpt::Gpt2>("GPT-2, a decoder with learnt positions.");
  all.add<llama::Llama>("Llama, SmolLM2 and other decoders with its architecture.");
  all.add<llama::Qwen2>("Qwen2 and Qwen2.5.");
  all.add<llama::Qwen3>("Qwen3, without its mixtures of experts.");
}

void add_algorithms(Catalog<Algorithm, AlgorithmBlueprint>& all) {
  all.add<GradientClipping>("gradient_clipping",
                            "Limits the gradient, and logs its norm before that as `grad_norm`.");
  all.add<Ema>("ema", "Evaluates and exports an exponential moving average of the weights.");
  all.add<Swa>("swa", "Evaluates and exports the mean of the weights over the end of the run.");
  all.add<SeqLengthWarmup>("seq_length_warmup", "Begins with samples that are cut short.");
  all.add<BatchSizeWarmup>("batch_size_warmup", "Begins with small batches.");
  all.add<MaskRateSchedule>("mask_rate_schedule", "Changes the share of masked tokens over time.");
  all.add<LayerFreezing>("layer_freezing", "Stops training layers one by one, from the input up.");
  all.add<LabelSmoothing>("label_smoothing", "Gives every class a small share of each target.");
  all.add<Alibi>("alibi", "Replaces position embeddings by a bias on attention.");
  all.add<GatedLinearUnits>("gated_linear_units", "Gates each feed-forward block (GeGLU).");
  all.add<Lora>("lora", "Freezes a pretrained model, and trains and saves a low-rank adapter.");
  all.add<Distillation>("distillation", "Also learns from the predictions of a trained teacher.",
                        [](const DistillationOptions& options, const AlgorithmContext& context) {
                          return std::make_shared<Distillation>(
                              options, std::bind_front(context.build_teacher, options.teacher));
                        });
  all.add<LowPrecisionLayerNorm>("low_precision_layernorm",
                                 "Keeps LayerNorm's results in bf16 or fp16.");
}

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
  all.add<EvalModeHolder>("eval_mode_guard",
                          "Holds submodules in eval mode while the rest trains.");
  all.add<MaskSampler>("mask_sampler", "Shows how the model fills in the masks of a few texts.");
  all.add<Generate>("generate", "Shows what the model writes after a few prompts.");
  all.add<Profiler>("profiler", "Records a few batches as a trace for Perfetto or Chrome.");
  all.add<TensorBoardLogger>("tensorboard", "Writes the metrics for TensorBoard.");
  all.add<CsvLogger>("csv_logger", "Writes the metrics as a table.");
  all.add<MlflowLogger>("mlflow", "Sends the recipe, the metrics and logged files to MLflow.");
}

// That of the CMake which built Tactus, or else of one installed in the program's own prefix.
std::filesystem::path cmake_manual() {
  const std::filesystem::path built_with = TACTUS_CMAKE_ROOT;
  std::error_code error;
  if (std::filesystem::exists(built_with / "Help", error)) return built_with / "Help";
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  return program.parent_path().parent_path() / "share" / built_with.filename() / "Help";
}

}  // namespace

Registry standard_registry() {
  Registry registry;
  add_families(registry.families);
  tasks::add_bundled(registry.models);
  add_algorithms(registry.algorithms);
  add_callbacks(registry.callbacks);
  registry.models.mark_bundled();
  registry.algorithms.mark_bundled();
  registry.callbacks.mark_bundled();
  registry.default_saver = "checkpoint_saver";
  registry.default_saver_options = "{keep = 2}";
  registry.default_loggers = [](const LogOptions& options) {
    return std::vector<std::shared_ptr<Callback>>{std::make_shared<MetricsLog>(),
                                                  std::make_shared<ProgressLog>(options.interval)};
  };
  // The text that the bundled recipes train on.
  registry.default_environment["TACTUS_CMAKE_MANUAL"] = cmake_manual();
  return registry;
}

}  // namespace tactus
