#include "standard/components.h"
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
#include "tactus/algorithms/progressive_resizing.h"
#include "tactus/algorithms/sample_mixing.h"
#include "tactus/algorithms/seq_length_warmup.h"
#include "tactus/algorithms/swa.h"

namespace tactus::detail {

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
  all.add<MixUp>("mixup", "Blends pairs of samples, and their labels.");
  all.add<CutMix>("cutmix", "Pastes a part of one image into another, and mixes their labels.");
  all.add<ProgressiveResizing>("progressive_resizing", "Begins with small images.");
  all.add<Alibi>("alibi", "Replaces position embeddings by a bias on attention.");
  all.add<GatedLinearUnits>("gated_linear_units", "Gates each feed-forward block (GeGLU).");
  all.add<Lora>("lora", "Freezes a pretrained model, and trains and saves a low-rank adapter.");
  all.add<Distillation>("distillation", "Also learns from the predictions of a trained teacher.",
                        [](const DistillationOptions& options, const AlgorithmContext& context) {
                          return std::make_shared<Distillation>(
                              options,
                              std::bind_front(context.build_lazy_teacher, options.teacher));
                        });
  all.add<LowPrecisionLayerNorm>("low_precision_layernorm",
                                 "Keeps LayerNorm's results in bf16 or fp16.");
}

}  // namespace tactus::detail
