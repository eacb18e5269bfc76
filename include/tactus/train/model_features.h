#pragma once

#include <string>
#include <vector>

#include "tactus/core/maps.h"

// What a Model can also derive from, so that the Trainer and the bundled algorithms can change it.
// LibTorch cannot swap a module's parts from outside.
namespace tactus {

struct Batch;
class Model;

/// Its prepare() masks tokens at Batch::mask_probability, where that is set.
class MasksTokens {
 public:
  virtual ~MasksTokens() = default;
};

/// Its loss compares each sample with the others of the batch. If the batch is split over
/// microbatches or processes, the Trainer first computes every part's "embeddings" without
/// gradients, and then uses this in place of loss(). So a second forward() must give the same.
/// Parts that differ in shape beyond their samples are padded with zeros.
class ContrastsSamples {
 public:
  virtual ~ContrastsSamples() = default;
  /// One for each row of `embeddings`, which are those of the whole batch.
  virtual at::Tensor sample_losses(const at::Tensor& embeddings) const = 0;
};

/// Each training step logs figures of its own that are no part of its loss. loss() adds a tensor
/// for each to the outputs. Its elements are summed over the whole batch, and divided by the weight
/// of the loss's first term.
class ReportsFigures {
 public:
  virtual ~ReportsFigures() = default;
  virtual std::vector<std::string> figure_names() const = 0;
};

/// A model that LabelSmoothing applies to.
class SmoothsLabels {
 public:
  virtual ~SmoothsLabels() = default;
  /// Spreads this share of each target over all classes, in training but not in evaluation.
  virtual void set_label_smoothing(double share) = 0;
};

/// A model that Distillation can train towards a teacher's logits.
class LearnsFromTeacher {
 public:
  virtual ~LearnsFromTeacher() = default;
  /// How far `outputs` are from the predictions() of a teacher for the same batch: a sum that has
  /// the weight of the loss's first term.
  virtual at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                                       const TensorMap& taught, double temperature) = 0;
  /// What Distillation calls. By default it runs the teacher, and hands its predictions to
  /// distillation_loss(). Override it where those are too large to exist whole.
  virtual at::Tensor loss_against(Model& teacher, const Batch& batch, const TensorMap& outputs,
                                  double temperature);
};

/// A model that can trade time for memory, which `microbatch_size = "auto"` asks of it once it
/// cannot halve any more.
class SupportsRecomputation {
 public:
  virtual ~SupportsRecomputation() = default;
  /// From now on it keeps less for the backward pass. Returns false if that changes nothing.
  virtual bool use_recomputation() = 0;
};

/// A model that Alibi applies to.
class SupportsAlibi {
 public:
  virtual ~SupportsAlibi() = default;
  /// Drops the position embeddings, and biases attention by distance. Repeating it does nothing.
  virtual void use_alibi() = 0;
};

/// A model that GatedLinearUnits applies to.
class SupportsGatedLinearUnits {
 public:
  virtual ~SupportsGatedLinearUnits() = default;
  /// Gates each feed-forward block with a second projection. Repeating it does nothing.
  virtual void use_gated_linear_units() = 0;
};

/// A model whose LayerNorms can return bf16 or fp16.
class SupportsLowPrecisionLayerNorm {
 public:
  virtual ~SupportsLowPrecisionLayerNorm() = default;
  virtual void use_low_precision_layernorm() = 0;
};

}  // namespace tactus
