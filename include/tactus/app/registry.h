#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/core/log.h"
#include "tactus/core/model_description.h"
#include "tactus/data/text_options.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/tasks/families.h"
#include "tactus/train/algorithm.h"
#include "tactus/train/saver.h"

namespace tactus {

class Dataset;
class Metric;
class Schedule;
class Tokenizer;

struct LogOptions {
  log::Level level = log::Level::Info;
  Time interval = "10s";

  void declare(OptionSet& options);
};

/// What a component can be built from, besides its options.
struct BuildContext {
  LogOptions log;
  /// The recipe's tokenizer, which is built at the first call.
  std::function<std::shared_ptr<const Tokenizer>()> tokenizer;
  /// Null while the datasets are built, and for prediction.
  std::shared_ptr<const Dataset> train_data;
  /// What the model predicts, and so the datasets must have.
  Targets targets = Targets::None;
  /// What `model.labels` and a pretrained model call the classes. Once the training data is built,
  /// its classes are the given ones.
  LabelNames labels;
  /// What the datasets of an embedder do to their texts.
  Prompts prompts;
  /// The training data, for a tokenizer that learns its vocabulary.
  std::vector<TextDatasetOptions> corpus;
  /// The config and tokenizer of the checkpoint below, of `model.from`, or of the run's own
  /// checkpoint.
  detail::ModelDescription pretrained;
  /// The checkpoint whose weights will be loaded, if the run does not begin with its own.
  std::filesystem::path checkpoint;
  /// The checkpoint that the run goes on from, or that is scored. The model must be built as it
  /// was.
  std::filesystem::path resumed;
  /// Builds another, trained model of the recipe's task and classes. It can be kept and called
  /// for as long as the recipe lives.
  std::function<std::shared_ptr<Model>(const detail::ModelSource&)> build_teacher;
  /// The model is to be sharded. A tasks::Config takes this as `defers_weights`.
  bool defers_weights = false;
};

namespace detail {

class ModelFamily;

struct NoOptions {
  void declare(OptionSet& /*options*/) {}
};

template <class T>
struct OptionsOf {
  using Type = NoOptions;
};
template <class T>
  requires requires { typename T::Options; }
struct OptionsOf<T> {
  using Type = T::Options;
};

/// One use of a registered type: a fresh options struct, and how to build from it.
struct Blueprint {
  std::function<void(OptionSet&)> declare;
  std::function<std::shared_ptr<void>(const BuildContext&)> build;
  std::function<std::vector<TextDatasetOptions>()> corpus;
  /// Of a dataset whose defaults depend on the model.
  std::function<void(const DataUse&)> fit_to;
  /// Of a model whose keys decide what labels it needs.
  std::function<Targets()> targets;
  /// Of a task that suits any family. It is called before `declare`.
  std::function<void(std::shared_ptr<tasks::Family>)> set_family;
  /// Of such a task, once its keys are read and reviewed.
  std::function<std::int64_t()> longest_sample;
};

struct CatalogEntry {
  std::string type;
  std::string summary;
  std::function<Blueprint()> blueprint;
  bool is_saver = false;
  bool changes_model = false;
  Targets targets = Targets::None;
  bool is_replaceable = false;
  /// Of a shorthand: the type and the family that it stands for.
  std::string task;
  std::string family;
};

class UntypedCatalog {
 public:
  /// The type of a table that names none.
  void set_default(std::string type) { default_ = std::move(type); }
  const std::string& default_type() const { return default_; }

  const std::vector<CatalogEntry>& entries() const { return entries_; }
  /// Null if the type is not registered.
  const CatalogEntry* find(const std::string& type) const;
  std::vector<std::string> types() const;
  /// For bundled types that are newer than the first release, whose names programs may already use
  /// for their own.
  void allow_replacing(const std::vector<std::string>& types);

  /// Makes a task's type one of a single family, with no `family` key.
  void fix_family(const std::string& type, const tasks::Families::Entry& family);
  /// Adds a type that means `task` with that family.
  void add_shorthand(const std::string& type, const std::string& task,
                     const tasks::Families::Entry& family);

 protected:
  void insert(CatalogEntry entry);

 private:
  std::vector<CatalogEntry> entries_;
  std::string default_;
};

}  // namespace detail

/// The types of one kind of component that recipes can name.
template <class Base>
class Catalog : public detail::UntypedCatalog {
 public:
  template <class T>
  using Options = detail::OptionsOf<T>::Type;
  template <class T>
  using Factory = std::function<std::shared_ptr<Base>(const Options<T>&, const BuildContext&)>;

  /// Registers T. If it has keys, its `Options` struct declares them and its constructor takes
  /// that struct, and after it the BuildContext if it likes. A factory can take its place.
  /// A model that needs labels from the bundled datasets says which in a constant `kTargets`, or
  /// if its keys decide that, in its options' `wanted_targets()`.
  template <std::derived_from<Base> T>
  void add(std::string type, std::string summary, Factory<T> factory = construct<T>) {
    const auto blueprint = [factory = std::move(factory)] {
      const auto options = std::make_shared<Options<T>>();
      detail::Blueprint made{
          [options](OptionSet& set) { options->declare(set); },
          [options, factory](const BuildContext& context) { return factory(*options, context); }};
      if constexpr (requires { options->corpus(); }) {
        made.corpus = [options] { return options->corpus(); };
      }
      if constexpr (requires { options->fit_to(DataUse()); }) {
        made.fit_to = [options](const DataUse& use) { options->fit_to(use); };
      }
      if constexpr (requires { options->wanted_targets(); }) {
        made.targets = [options] { return options->wanted_targets(); };
      }
      if constexpr (requires {
                      { options->config.family } -> std::same_as<std::shared_ptr<tasks::Family>&>;
                    }) {
        made.set_family = [options](std::shared_ptr<tasks::Family> family) {
          options->config.family = std::move(family);
        };
        made.longest_sample = [options] { return options->config.family->longest_sample(); };
      }
      return made;
    };
    detail::CatalogEntry entry{std::move(type), std::move(summary), blueprint,
                               std::derived_from<T, detail::Saver>,
                               std::derived_from<T, ModelChange>};
    if constexpr (requires { T::kTargets; }) entry.targets = T::kTargets;
    insert(std::move(entry));
  }

 private:
  template <class T>
  static std::shared_ptr<Base> construct(const Options<T>& options, const BuildContext& context) {
    if constexpr (std::same_as<Options<T>, detail::NoOptions>) {
      return std::make_shared<T>();
    } else if constexpr (std::constructible_from<T, const Options<T>&, const BuildContext&>) {
      return std::make_shared<T>(options, context);
    } else {
      return std::make_shared<T>(options);
    }
  }
};

/// Everything that a program's recipes can name. Nothing registers itself.
struct Registry {
  /// Holds the framework's own datasets, tokenizers, metrics, optimizers and schedules.
  Registry();

  Catalog<Model> models;
  Catalog<Tokenizer> tokenizers;
  Catalog<Dataset> datasets;
  Catalog<Metric> metrics;
  Catalog<Optimizer> optimizers;
  Catalog<Schedule> schedules;
  Catalog<Algorithm> algorithms;
  Catalog<Callback> callbacks;

  /// The type of callback that a recipe with no saver gets, and the options that it gets it with.
  std::string default_saver;
  std::string default_saver_options;
  /// Makes the loggers that every training run has.
  std::function<std::vector<std::shared_ptr<Callback>>(const BuildContext&)> default_loggers;
  /// It has no effect, and is here for programs that name it. `families` has its job.
  std::shared_ptr<const detail::ModelFamily> model_family;
  /// Variables for the paths in recipes, where the program's environment does not set them.
  std::map<std::string, std::string> default_environment;
  /// The architectures for `model.family`, which `predict` and `convert` also know in other
  /// programs' files.
  tasks::Families families;
};

}  // namespace tactus
