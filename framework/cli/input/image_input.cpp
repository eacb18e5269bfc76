#include "cli/input/image_input.h"

#include <format>

#include "cli/output/prediction_output.h"
#include "core/printable.h"
#include "tactus/data/image_dataset.h"
#include "tactus/tasks/task_model.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kImagesAtOnce = 16;

void refuse_flags_for_text(std::initializer_list<std::pair<const char*, bool>> flags) {
  for (const auto& [flag, is_given] : flags) {
    if (is_given) throw InputError(std::format("{} is for text, and the model reads images", flag));
  }
}

// What the flag names, or else the training data's key.
std::optional<std::string> column_for(const std::vector<std::string>& names, const char* flag,
                                      const ChosenModel& chosen, const std::string& key) {
  if (names.size() > 1) throw InputError(std::format("{} can be given once for images", flag));
  const std::string name = names.empty() ? chosen.recipe.text_at("data.train." + key) : names[0];
  return name.empty() ? std::nullopt : std::optional(name);
}

// They are read as the training data was, unless the request says otherwise.
ImageDatasetOptions image_options_for(const InputRequest& request, const ChosenModel& chosen) {
  ImageDatasetOptions options{.files = {request.texts.begin(), request.texts.end()},
                              .split = request.split,
                              .image = column_for(request.columns, "--column", chosen, "image")};
  if (!request.input.empty()) options.files = {request.input};
  if (const Value* const most = chosen.recipe.find("data.train.max_pixels")) {
    options.max_pixels = OptionType<std::int64_t>::read(*most);
  }
  return options;
}

const tasks::TaskModel& model_of_images(const TrainerSetup& setup) {
  return dynamic_cast<const tasks::TaskModel&>(*setup.model);
}

std::shared_ptr<ImageDataset> images_for(const tasks::TaskModel& model,
                                         const ImageDatasetOptions& options,
                                         const LabelNames& labels = {}) {
  return std::make_shared<ImageDataset>(
      options, model.preprocessing().value_or(images::Preprocessing()), labels);
}

}  // namespace

void check_kind_of_input(const InputRequest& request, const Recipe& model) {
  if (!model.reads_images()) {
    if (!request.has_images && !request.split) return;
    throw InputError(std::format("{}: the model is of no family that reads images",
                                 request.has_images ? "--format images" : "--split"));
  }
  if (request.input == "-") throw InputError("images cannot be read from standard input");
  refuse_flags_for_text({{"this --format", request.format.has_value()},
                         {"--header", request.header.has_value()},
                         {"--chat", request.chat},
                         {"--keep", !request.kept.empty()}});
}

void predict_images(const PredictRequest& request, const ChosenModel& chosen, TrainerSetup setup) {
  const tasks::TaskModel& model = model_of_images(setup);
  ImageDatasetOptions options = image_options_for(request, chosen);
  options.has_labels = false;
  // As for an evaluator, the training data's column does not rule out files that have none.
  options.is_scored = request.columns.empty();
  const std::shared_ptr<const ImageDataset> data = images_for(model, options);
  setup.train.batch_size = kImagesAtOnce;
  Trainer trainer(std::move(setup));
  if (trainer.state().rank() > 0) return;

  PredictionOutput output(request);
  std::int64_t index = 0;
  trainer.predict(data, [&](const Batch& batch, const TensorMap& predictions) {
    for (const at::Tensor& logits : answers_by_sample(batch, predictions)) {
      const std::string name = data->name_of(index++);
      Prediction prediction = model.interpret({}, logits, request.top);
      prediction.text += "  " + on_one_line(name);
      prediction.json["image"] = name;
      output.add(std::move(prediction), {});
    }
  });
  output.finish();
  trainer.close();
}

TrainerSetup with_scored_images(const EvalRequest& request, const ChosenModel& chosen,
                                TrainerSetup setup) {
  refuse_flags_for_text({{"--label-separator", request.label_separator.has_value()},
                         {"--only-label", request.only_label.has_value()},
                         {"--max-length", request.max_length.has_value()}});
  const tasks::TaskModel& model = model_of_images(setup);
  ImageDatasetOptions options = image_options_for(request, chosen);
  options.is_scored = true;
  options.label = column_for(request.labels, "--label", chosen, "label");
  const LabelNames labels{
      .given = model.label_names(),
      .matches_by_order = chosen.recipe.text_at("model.match_classes") == "order"};
  setup.evaluators = {{.data = images_for(model, options, labels)}};
  setup.train.batch_size = kImagesAtOnce;
  return setup;
}

}  // namespace tactus::detail
