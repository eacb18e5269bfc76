#include "tactus/algorithms/label_smoothing.h"

#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void LabelSmoothingOptions::declare(OptionSet& options) {
  options.add("smoothing", smoothing, "The share of each target to spread over all classes.")
      .at_least(0)
      .below(1);
}

void LabelSmoothing::check(const Model& model) const {
  if (dynamic_cast<const SmoothsLabels*>(&model) == nullptr) {
    throw InputError("the model's loss cannot be smoothed (it is not a tactus::SmoothsLabels)");
  }
}

void LabelSmoothing::change(Model& model) const {
  dynamic_cast<SmoothsLabels&>(model).set_label_smoothing(options_.smoothing);
}

}  // namespace tactus
