#include "tactus/algorithms/seq_length_warmup.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"

namespace tactus {

void SeqLengthWarmupOptions::declare(OptionSet& options) {
  options.add("duration", duration, "How long the length takes to grow. Then nothing is cut.");
  options.add("min_length", min_length, "The tokens that a sample keeps at first.").at_least(3);
  options.add("max_length", max_length, "The length to grow towards.")
      .at_least(3)
      .at_most(1e9)
      .by_default("`data.train.max_length`");
  options.add("step", step, "The length grows by this many tokens at a time.").at_least(1);
  options.review({"max_length", "min_length"}, [this](Review& review) {
    const detail::Value* const of_data = review.recipe().find("data.train.max_length");
    if (!max_length && of_data != nullptr) {
      max_length = detail::OptionType<std::int64_t>::read(*of_data);
    }
    if (!max_length) {
      review.fail("max_length", "it is needed, since the training data names no max_length");
    } else if (min_length > *max_length) {
      review.fail("min_length",
                  std::format("expected at most max_length ({}), got {}", *max_length, min_length));
    }
  });
}

void SeqLengthWarmup::check(const Model& model) const {
  if (dynamic_cast<const ContrastsSamples*>(&model) == nullptr) return;
  throw InputError("it would cut off the later texts of the samples that the loss compares");
}

void SeqLengthWarmup::shape(const Progress& progress, BatchShape& shape) const {
  const double share = progress.fraction_of(options_.duration);
  if (share >= 1) return;
  const std::int64_t range = options_.max_length.value_or(0) - options_.min_length;
  const auto growth = static_cast<std::int64_t>(share * static_cast<double>(range));
  shape.max_length = options_.min_length + growth - (growth % options_.step);
}

}  // namespace tactus
