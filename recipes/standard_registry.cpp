#include "tactus/recipes/standard_registry.h"

#include "tactus/algorithms/alibi.h"
#include "tactus/algorithms/batch_size_warmup.h"
#include "tactus/algorithms/ema.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/label_smoothing.h"
#include "tactus/algorithms/layer_freezing.h"
#include "tactus/algorithms/low_precision_layernorm.h"
#include "tactus/algorithms/mask_rate_schedule.h"
#include "tactus/algorithms/seq_length_warmup.h"
#include "tactus/algorithms/swa.h"
#include "tactus/bert/embedder.h"
#include "tactus/bert/family.h"
#include "tactus/bert/fine_tuning.h"
#include "tactus/bert/masked_lm.h"
#include "tactus/callbacks/activation_monitor.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/csv_logger.h"
#include "tactus/callbacks/early_stopper.h"
#include "tactus/callbacks/eval_mode_holder.h"
#include "tactus/callbacks/mask_sampler.h"
#include "tactus/callbacks/memory_monitor.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/optimizer_monitor.h"
#include "tactus/callbacks/profiler.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/callbacks/speed_monitor.h"
#include "tactus/callbacks/tensorboard_logger.h"
#include "tactus/callbacks/threshold_stopper.h"

namespace tactus {
namespace {

bert::Config completed(bert::Config config, const BuildContext& context) {
  if (!context.checkpoint.empty()) config.take_variant_of(context.pretrained);
  config.is_loaded_over = !context.checkpoint.empty();
  config.is_for_prediction = !context.train_data;
  return config;
}

template <class Task>
std::shared_ptr<Model> build_bert(typename Task::Options options, const BuildContext& context) {
  options.config = completed(options.config, context);
  if (std::same_as<Task, bert::Embedder> && context.train_data) {
    throw InputError("model.type: bert_encoder has no loss; it is for `predict --embeddings`");
  }
  if constexpr (std::derived_from<Task, bert::LinearHead>) {
    const nlohmann::json stored = context.pretrained.json("config.json")["classifier_dropout"];
    if (!options.classifier_dropout && stored.is_number()) {
      options.classifier_dropout = stored.get<double>();
    }
  }
  if constexpr (std::same_as<Task, bert::Regressor>) {
    options.predicts_sigmoid = !context.train_data && detail::declares_sigmoid(context.pretrained);
  }
  if constexpr (std::derived_from<Task, bert::ClassHead>) {
    options.labels =
        context.labels.given.empty() ? context.labels.pretrained : context.labels.given;
    // A config.json leaves these out.
    if (options.labels.empty() && !context.train_data) options.labels = {"LABEL_0", "LABEL_1"};
  }
  if constexpr (std::derived_from<Task, bert::MaskedLM>) {
    return std::make_shared<Task>(options, context.tokenizer(), context.train_data.get());
  } else {
    return std::make_shared<Task>(options, context.tokenizer());
  }
}

void add_models(Catalog<Model>& all) {
  using namespace bert;
  all.add<MaskedLM>("bert_mlm",
                    "BERT trained to fill in masked tokens: Hugging Face's BertForMaskedLM.",
                    build_bert<MaskedLM>);
  all.add<Pretraining>("bert_pretraining",
                       "The same with next-sentence prediction: BertForPreTraining.",
                       build_bert<Pretraining>);
  all.add<Classifier>("bert_classifier",
                      "A class for each text or pair: BertForSequenceClassification.",
                      build_bert<Classifier>);
  all.add<Regressor>("bert_regressor", "A number for each text or pair, by the squared error.",
                     build_bert<Regressor>);
  all.add<Tagger>("bert_tagger", "A class for each word or residue: BertForTokenClassification.",
                  build_bert<Tagger>);
  all.add<Embedder>("bert_encoder",
                    "The encoder alone, which `predict --embeddings` uses. It cannot be trained.",
                    build_bert<Embedder>);
  all.set_default("bert_mlm");
}

void add_algorithms(Catalog<Algorithm>& all) {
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
  all.add<LowPrecisionLayerNorm>("low_precision_layernorm",
                                 "Keeps LayerNorm's results in bf16 or fp16.");
}

void add_callbacks(Catalog<Callback>& all) {
  all.add<CheckpointSaver>(
      "checkpoint_saver",
      "Saves checkpoints. A recipe that names no saver gets one with `keep = 2`.");
  all.add<SpeedMonitor>("speed_monitor", "Logs throughput, and the time spent waiting for data.");
  all.add<MemoryMonitor>("memory_monitor", "Logs the memory in use.");
  all.add<OptimizerMonitor>("optimizer_monitor", "Logs gradient, weight and update norms.");
  all.add<ActivationMonitor>("activation_monitor", "Logs statistics of activations.");
  all.add<EarlyStopper>("early_stopper", "Ends training when a metric has stopped improving.");
  all.add<ThresholdStopper>("threshold_stopper", "Ends training when a metric is good enough.");
  all.add<EvalModeHolder>("eval_mode_guard",
                          "Holds submodules in eval mode while the rest trains.");
  all.add<MaskSampler>("mask_sampler", "Shows how the model fills in the masks of a few texts.");
  all.add<Profiler>("profiler", "Records a few batches as a trace for Perfetto or Chrome.");
  all.add<TensorBoardLogger>("tensorboard", "Writes the metrics for TensorBoard.");
  all.add<CsvLogger>("csv_logger", "Writes the metrics as a table.");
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
  add_models(registry.models);
  add_algorithms(registry.algorithms);
  add_callbacks(registry.callbacks);
  registry.model_family = std::make_shared<bert::Family>();
  registry.default_saver = "checkpoint_saver";
  registry.default_saver_options = "{keep = 2}";
  registry.default_loggers = [](const BuildContext& context) {
    return std::vector<std::shared_ptr<Callback>>{
        std::make_shared<MetricsLog>(), std::make_shared<ProgressLog>(context.log.interval)};
  };
  // The text that the bundled recipes train on.
  registry.default_environment["TACTUS_CMAKE_MANUAL"] = cmake_manual();
  return registry;
}

}  // namespace tactus
