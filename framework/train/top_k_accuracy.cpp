#include "tactus/train/top_k_accuracy.h"

#include <ATen/ATen.h>

#include "tactus/core/errors.h"

namespace tactus {
namespace {

at::Tensor hits_among_top(std::int64_t k, const TensorMap& outputs) {
  if (!outputs.contains("logits") || !outputs.contains("targets")) {
    throw InputError(R"(top_k_accuracy needs a model with the outputs "logits" and "targets")");
  }
  const at::Tensor& logits = outputs.at("logits");
  const at::Tensor own = logits.gather(1, outputs.at("targets").unsqueeze(1));
  // Counted from below, so that a NaN is never a hit.
  return (logits.size(1) - logits.le(own).sum(1)).lt(k);
}

}  // namespace

void TopKAccuracyOptions::declare(OptionSet& options) {
  options.add("k", k, "How many of the likeliest classes count as a hit.").at_least(1);
}

TopKAccuracy::TopKAccuracy(const Options& options)
    : MeanMetric(std::bind_front(hits_among_top, validated(options).k)) {}

}  // namespace tactus
