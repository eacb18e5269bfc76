#pragma once

#include "tactus/app/catalog.h"
#include "tactus/tasks/sample_builder.h"

namespace tactus {

class BatchSource;
class Callback;
struct TrainerSetup;

namespace tasks {
struct Config;
class Family;
}  // namespace tasks

/// A type of `[model]`: all that recipes and commands need to know of what it learns. One that
/// suits every family derives from tasks::FamilyTask. Its model predicts, as a TextPredictor.
class Task : public Blueprint<Model, ModelContext> {
 public:
  /// Keys of `[model]` with their values, as `--set` would take them.
  using Keys = std::map<std::string, std::string>;

  /// What its keys say of the classes.
  struct Classes {
    /// Empty if the data or a pretrained model are to name them.
    std::vector<std::string> names;
    /// It takes neither the classes nor the last layer of a pretrained model.
    bool has_new_head = false;
    bool match_by_order = false;
  };

  // Its data.

  /// Which columns it reads, and how it makes samples of them.
  virtual std::shared_ptr<const SampleBuilder> samples() const {
    return sample_builder(Targets::None);
  }
  virtual Classes classes() const { return {}; }
  /// What its data must do to texts, for a model that begins with these files.
  virtual Prompts prompts(const ModelDescription& /*pretrained*/) const { return {}; }
  /// The length at which its pretrained model wants texts cut, whatever its positions.
  virtual std::optional<std::int64_t> stated_length() const { return {}; }

  /// If the model does not train on the batches of `context.train_data` as they are, the
  /// DatasetSource that makes its batches out of those.
  virtual std::shared_ptr<BatchSource> batch_source(const std::shared_ptr<Model>& /*model*/,
                                                    const ModelContext& /*context*/) const {
    return nullptr;
  }
  /// What an evaluator with this data scores, such as a Benchmark over it.
  virtual std::shared_ptr<const Dataset> evaluation_data(std::shared_ptr<const Dataset> data,
                                                         const ModelContext& /*context*/) const {
    return data;
  }

  // Its model.

  /// Whether a recipe may give it `[[rewards]]`. Its data is then of the type "prompts" by default.
  virtual bool takes_rewards() const { return false; }
  /// Null unless it is built on a family, which `set_family` gives it before `declare`.
  virtual const tasks::Config* config() const { return nullptr; }
  virtual void set_family(const std::shared_ptr<tasks::Family>& /*family*/) {}
  /// Whether it also suits a family that reads images.
  virtual bool takes_images() const { return false; }
  /// If a model in Hugging Face's layout is of this task, the keys that it needs. The tasks that
  /// were registered last are asked first.
  virtual std::optional<Keys> recognize(const ModelDescription& /*model*/,
                                        const tasks::Family& /*family*/) const {
    return {};
  }
  /// Whether `predict` gives a vector for each text.
  virtual bool gives_embeddings() const { return false; }

  /// Those that its model cannot do without, given the model and the data. They come before the
  /// recipe's own, in training, evaluation and prediction.
  virtual std::vector<std::shared_ptr<Callback>> callbacks(const TrainerSetup& /*setup*/) const {
    return {};
  }

  // Its teacher, in distillation.

  /// The type to build a teacher as, whose files are of the type `stored`. Empty if it cannot
  /// teach.
  virtual std::string teacher_type(const std::string& own, const std::string& stored) const {
    return stored == own ? own : "";
  }
  /// Hands on the options in which the two must agree, to a teacher of the same class.
  virtual void configure_teacher(Task& /*teacher*/) const {}
};

namespace detail {

/// The Task of a Model that is registered by itself. Its constant `kTargets`, if it has one,
/// chooses among the bundled sample builders.
template <class T>
struct BlueprintFor<Task, T> {
  class Type : public Task {
   public:
    std::shared_ptr<const SampleBuilder> samples() const override {
      if constexpr (requires { T::kTargets; }) {
        return sample_builder(T::kTargets);
      } else {
        return Task::samples();
      }
    }
  };
};

}  // namespace detail
}  // namespace tactus
