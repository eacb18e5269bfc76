#pragma once

#include "tactus/app/catalog.h"
#include "tactus/core/log.h"
#include "tactus/rewards/reward.h"
#include "tactus/tasks/families.h"
#include "tactus/tasks/task.h"
#include "tactus/train/algorithm.h"
#include "tactus/train/saver.h"

namespace tactus {

class Metric;
class Schedule;

/// What the console shows: a recipe's `[log]`.
struct LogOptions {
  log::Level level = log::Level::Info;
  Time interval = "10s";

  void declare(OptionSet& options);
};

/// Holds a tokenizer's options, and builds it.
using TokenizerBlueprint = Blueprint<Tokenizer, TokenizerContext>;
/// Holds a reward's options, and builds it.
using RewardBlueprint = Blueprint<Reward, RewardContext>;
/// Holds an algorithm's options, and builds it.
using AlgorithmBlueprint = Blueprint<Algorithm, AlgorithmContext>;

/// Everything that a program's recipes can name. Nothing registers itself.
struct Registry {
  /// Holds the framework's own datasets, tokenizers, metrics, rewards, optimizers and schedules.
  Registry();

  /// It takes a Model, or a Task.
  Catalog<Model, Task> models;
  /// The architectures for `model.family`, which `predict` and `convert` also know in other
  /// programs' files.
  tasks::Families families;
  Catalog<Tokenizer, TokenizerBlueprint> tokenizers;
  Catalog<Dataset, DataBlueprint> datasets;
  Catalog<Metric> metrics;
  Catalog<Reward, RewardBlueprint> rewards;
  Catalog<Optimizer> optimizers;
  Catalog<Schedule> schedules;
  Catalog<Algorithm, AlgorithmBlueprint> algorithms;
  Catalog<Callback> callbacks;

  /// The type of callback that a recipe with no saver gets, and the options that it gets it with.
  std::string default_saver;
  std::string default_saver_options;
  /// Makes the loggers that every training run has.
  std::function<std::vector<std::shared_ptr<Callback>>(const LogOptions&)> default_loggers;
  /// Variables for the paths in recipes, where the program's environment does not set them.
  std::map<std::string, std::string> default_environment;
  /// The plugins that load_plugin() has added to it.
  std::vector<std::filesystem::path> plugins;
};

/// Adds a plugin's components, unless that has been done. A file that is no plugin, or was built
/// for another Tactus or LibTorch, is an InputError, and none of its code runs.
void load_plugin(const std::filesystem::path& file, Registry& registry);

}  // namespace tactus
