#include "tactus/train/top_k_accuracy.h"

#include <ATen/ATen.h>

#include "tactus/core/errors.h"

namespace tactus {

void TopKAccuracyOptions::declare(OptionSet& options) {
  options.add("k", k, "How many of the likeliest classes count as a hit.").at_least(1);
}

void TopKAccuracy::update(const Batch& /*batch*/, const TensorMap& outputs) {
  if (!outputs.contains("logits") || !outputs.contains("targets")) {
    throw InputError(R"(top_k_accuracy needs a model with the outputs "logits" and "targets")");
  }
  const at::Tensor& logits = outputs.at("logits");
  const at::Tensor own = logits.gather(1, outputs.at("targets").unsqueeze(1));
  // Counted from below, so that a NaN is never a hit.
  const at::Tensor rank = logits.size(1) - logits.le(own).sum(1);
  hits_ += rank.lt(options_.k).sum().item<double>();
  rows_ += static_cast<double>(logits.size(0));
}

}  // namespace tactus
