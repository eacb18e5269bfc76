#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "recipe/part.h"
#include "recipe/recipe_source.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

/// The tables of a recipe that have no `type`.
struct Settings {
  RunOptions run;
  TrainOptions train;
  RecoveryOptions recovery;
  DistributedOptions distributed;
  LossScalerOptions loss_scaler;
  LoadOptions load;
  LogOptions log;

  struct Table {
    std::string key;
    std::string summary;
    OptionSet options;
  };
  /// Their declarations, bound to this object.
  std::deque<Table> tables();
};

/// A recipe that has been read and found free of mistakes. Nothing is built yet.
class Recipe {
 public:
  /// Throws an InputError that lists every mistake.
  Recipe(const RecipeSource& source, const Registry& registry);
  /// Only a model, the algorithms that change it and a tokenizer: all that prediction needs.
  static Recipe for_prediction(const Value& tree, const Registry& registry) {
    return {tree, registry};
  }
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  const Part& part(std::string_view slot) const { return *parts(slot).at(0); }
  /// The enabled parts in a slot such as "callbacks".
  std::vector<const Part*> parts(std::string_view slot) const;

  const Task& task() const { return *part("model").blueprint<Task>(); }
  /// Those of the task's samples.
  SampleTraits traits() const;
  /// Whether its model is of a family that reads images. It then has no tokenizer.
  bool reads_images() const;
  /// The task's `model.from`, or else an empty one.
  ModelSource pretrained() const;
  /// The text of the training data, from which a tokenizer may learn. There is none for prediction.
  std::vector<TextDatasetOptions> corpus() const;
  /// Whether some of the training data is set aside to evaluate on. A benchmark is no substitute
  /// for that, so adding one leaves training as it was.
  bool holds_out() const;
  /// The name of the evaluator that callbacks watch by default.
  std::string first_evaluator() const;
  /// Every value, defaults included. Training from it repeats the run.
  const Value& resolved() const { return resolved_; }
  /// Only what the recipe and --set give.
  const Value& given() const { return given_; }
  /// Whether the recipe or a --set gives this dotted key, which otherwise has its default.
  bool gives(std::string_view key) const { return given_.find(key) != nullptr; }
  /// By their dotted paths, the keys that hold what they would if the recipe left them out.
  std::set<std::string> keys_at_default() const;
  /// The dotted paths of the keys that a resumed run cannot change.
  std::set<std::string> fixed_keys() const;

  const Registry& registry() const { return registry_; }

  Settings settings;

 private:
  Recipe(const Value& tree, const Registry& registry);

  void read_slot(const Slot& slot, const Value& tree);
  void check_keys(const Value& table, std::string_view title,
                  const std::vector<std::string>& known);
  void check_entries();
  void resolve();
  void fit_data_to_model();
  void check_kind_of_input(const Value& tree);
  void check_rewards();
  void check_plugins(const Value& tree, bool is_only_used);
  /// `is_only_used` says that its model will not be trained.
  void review(const Value& tree, bool is_only_used);

  const Registry& registry_;
  std::deque<Settings::Table> tables_;
  std::deque<Part> parts_;
  Defaults defaults_ = Defaults::Current;
  Value given_;
  Value resolved_;
  Problems problems_;
};

}  // namespace tactus::detail
