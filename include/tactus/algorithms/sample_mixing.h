#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "tactus/config/options.h"
#include "tactus/core/random.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// Which batches are mixed, and which of their per_sample tensors.
struct SampleMixingOptions {
  double probability = 1;
  std::string input = "pixel_values";
  std::string labels = "labels";

  void declare(OptionSet& options);
};

/// Mixes each sample with the one before it in the whole batch, and weighs the model's loss for
/// either's labels by its share. So it suits any Model, and how the batch is split changes nothing.
/// A batch that was mixed has the per_sample tensor "partner_labels".
class SampleMixing : public Algorithm {
 public:
  bool matches(Event event, const State& state) const final;
  void apply(Event event, State& state, Control& control) final;
  void check(const Model& model) const final;
  std::vector<std::string> claims() const final;

 protected:
  explicit SampleMixing(SampleMixingOptions options) : options_(std::move(options)) {}

 private:
  /// Turns `partners` into the mixed samples, and returns the share that `own` has in them.
  virtual double mix(const at::Tensor& own, at::Tensor& partners, RandomKey key) const = 0;

  void mix_batch(Batch& batch, Control& control);
  void mix_losses(State& state) const;

  SampleMixingOptions options_;
  /// Of the current batch.
  double own_share_ = 1;
};

/// The options of MixUp.
struct MixUpOptions {
  double alpha = 0.2;
  SampleMixingOptions mixing;

  void declare(OptionSet& options);
};

/// Blends two samples, in a proportion that is drawn for each batch from Beta(alpha, alpha).
class MixUp final : public SampleMixing {
 public:
  using Options = MixUpOptions;

  explicit MixUp(const Options& options = {})
      : SampleMixing(validated(options).mixing), alpha_(options.alpha) {}

 private:
  double mix(const at::Tensor& own, at::Tensor& partners, RandomKey key) const override;

  double alpha_;
};

/// The options of CutMix.
struct CutMixOptions {
  double alpha = 1;
  std::optional<double> mixup_alpha;
  SampleMixingOptions mixing;

  void declare(OptionSet& options);
};

/// Pastes a rectangle of one image into another. Its area is drawn as MixUp's proportion is.
class CutMix final : public SampleMixing {
 public:
  using Options = CutMixOptions;

  explicit CutMix(const Options& options = {})
      : SampleMixing(validated(options).mixing),
        alpha_(options.alpha),
        mixup_alpha_(options.mixup_alpha) {}

 private:
  double mix(const at::Tensor& own, at::Tensor& partners, RandomKey key) const override;

  double alpha_;
  std::optional<double> mixup_alpha_;
};

}  // namespace tactus
