// A task for ratings, such as one to five stars. The levels have an order, which a classifier would
// ignore, and no distances, which a regressor would assume. So the model has an output for each
// step, which says whether the rating is above it.

#include <ATen/ATen.h>

#include <cmath>
#include <format>

#include "tactus/app/plugin.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/family_task.h"
#include "tactus/tasks/headed_model.h"
#include "tactus/tasks/row_samples.h"
#include "tactus/train/task_metrics.h"

using namespace tactus;

namespace {

struct OrdinalOptions {
  tasks::Config config;
  std::int64_t levels = 5;

  void declare(OptionSet& options) {
    config.declare(options);
    options.add("levels", levels, "The ratings go from 1 to this.")
        .at_least(2)
        .at_most(100)
        .fixed();
  }
};

/// Each row becomes one sample, with the field "rating".
class RatedTexts final : public tasks::RowSamples {
 public:
  explicit RatedTexts(std::int64_t levels)
      : RowSamples({.has_label = true}, std::to_string(levels)), levels_(levels) {}

  std::vector<tasks::NamedSample> samples_of(const Row& row,
                                             tasks::RowEncoder& encoder) const override {
    const double rating = row.number();
    if (rating != std::round(rating) || rating < 1 || rating > static_cast<double>(levels_)) {
      throw InputError(
          std::format("the rating is {}; expected a whole number from 1 to {}", rating, levels_));
    }
    return {{.tokens = encoder.framed(row.texts),
             .per_sample = {{"rating", static_cast<std::int64_t>(rating)}}}};
  }

 private:
  std::int64_t levels_;
};

class OrdinalModel final : public tasks::HeadedModel {
 public:
  OrdinalModel(const OrdinalOptions& options, std::shared_ptr<const Tokenizer> tokenizer)
      : HeadedModel({.config = options.config}, std::move(tokenizer), &tasks::Heads::sequence,
                    steps_between(options.levels)) {}

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }

  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    const at::Tensor& logits = outputs.at("logits");
    const at::Tensor& ratings = batch.at("rating");
    outputs["error"] = (rating_of(logits) - ratings).abs();
    const at::Tensor is_above =
        ratings.unsqueeze(1).gt(at::arange(1, logits.size(1) + 1, ratings.options()));
    return {at::binary_cross_entropy_with_logits(logits, is_above.to(at::kFloat), {}, {},
                                                 at::Reduction::Sum)};
  }

  Metrics metrics() const override {
    return {{"mean_error", std::make_shared<MeanMetric>(
                               [](const TensorMap& outputs) { return outputs.at("error"); })}};
  }

  Prediction interpret(const Input& input, const at::Tensor& rows,
                       std::int64_t /*top*/) const override {
    const auto rating = rating_of(rows).item<std::int64_t>();
    return answer_to(input, std::to_string(rating), {{"rating", rating}});
  }

 private:
  std::string class_suffix() const override { return "ForOrdinalRegression"; }

  static at::Tensor rating_of(const at::Tensor& logits) { return logits.gt(0).sum(1) + 1; }

  static std::vector<std::string> steps_between(std::int64_t levels) {
    std::vector<std::string> names;
    for (std::int64_t level = 1; level < levels; ++level) {
      names.push_back(std::format("above {}", level));
    }
    return names;
  }
};

class OrdinalTask final : public tasks::FamilyTask<OrdinalOptions> {
 public:
  std::shared_ptr<const SampleBuilder> samples() const override {
    return std::make_shared<RatedTexts>(options().levels);
  }

 private:
  std::shared_ptr<Model> make(OrdinalOptions options, const ModelContext& context) const override {
    return std::make_shared<OrdinalModel>(options, context.tokenizer());
  }
};

}  // namespace

TACTUS_PLUGIN(registry) {
  registry.models.add<OrdinalTask>("ordinal", "A rating for each text or pair.");
}
