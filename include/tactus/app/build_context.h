#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "tactus/core/model_description.h"
#include "tactus/data/text_options.h"
#include "tactus/images/preprocessing.h"
#include "tactus/pretrained/model_source.h"

// What components are built from besides their options. A recipe's parts are built in the order of
// these structs, and each is whole when its component sees it.
namespace tactus {

class Dataset;
class Model;
class Reward;
class SampleBuilder;
using detail::ModelDescription;

/// What any component can ask for.
struct BuildContext {
  /// The recipe's tokenizer, which is built at the first call.
  std::function<std::shared_ptr<const Tokenizer>()> tokenizer;
  /// Null for a tokenizer and a dataset, and where a model only predicts.
  std::shared_ptr<const Dataset> train_data;
};

/// What a recipe gives a tokenizer's constructor.
struct TokenizerContext : BuildContext {
  /// The files of the model that the run begins with, if there is one.
  ModelDescription pretrained;
  /// The training data, if a vocabulary may be learnt from it, and how it will be read.
  std::vector<TextDatasetOptions> corpus;
  SampleTraits samples;
  /// Reads the files of the run's newest checkpoint. There are none if it begins afresh.
  std::function<ModelDescription()> saved = [] { return ModelDescription(); };
};

/// What a recipe gives a dataset's constructor.
struct DataContext : BuildContext {
  std::shared_ptr<const SampleBuilder> samples;
  LabelNames labels;
  Prompts prompts;
  /// How the model wants its images, if it is of a family that reads them.
  std::optional<images::Preprocessing> images;
};

/// What a recipe gives a reward's constructor.
struct RewardContext : BuildContext {
  /// Builds a trained model as its files describe it. Its matrices have no memory until it is
  /// placed.
  std::function<std::shared_ptr<Model>(const detail::ModelSource&)> build_model;
  /// If the recipe came with a run or a model, the message with which a reward must refuse to run
  /// any code that its keys name. Otherwise it is empty.
  std::string why_no_command;
};

/// What a recipe gives a model's constructor.
struct ModelContext : BuildContext {
  /// The config and the tokenizer of `checkpoint`, or else of `model.from`.
  ModelDescription pretrained;
  /// The checkpoint whose weights will be loaded over the model's.
  std::filesystem::path checkpoint;
  /// The checkpoint that the run goes on from, or that is scored. The model must be built as it
  /// was.
  std::filesystem::path resumed;
  /// The `given` ones are the training data's classes.
  LabelNames labels;
  /// Those that the data has been given.
  Prompts prompts;
  /// A Trainer will place the model, so its matrices need no memory yet.
  bool defers_weights = false;
  /// Nothing will be saved or loaded, so an adapter need not read its base to know it again.
  bool skips_checksum = false;
  /// The recipe's `[[rewards]]`. There are none where a model only predicts.
  std::vector<std::shared_ptr<Reward>> rewards;
};

/// What a recipe gives an algorithm's constructor.
struct AlgorithmContext : BuildContext {
  /// Builds another, trained model of the recipe's task and classes. It can be kept and called
  /// for as long as the recipe lives.
  std::function<std::shared_ptr<Model>(const detail::ModelSource&)> build_teacher;
  /// The same, but its matrices have no memory until it is placed.
  std::function<std::shared_ptr<Model>(const detail::ModelSource&)> build_lazy_teacher;
};

}  // namespace tactus
