#include "train/setup/setup_checks.h"

#include <format>
#include <set>

#include "core/checksum.h"
#include "data/content_fingerprint.h"
#include "distributed/process_group.h"
#include "distributed/world.h"
#include "tactus/core/errors.h"
#include "tactus/optim/adam.h"
#include "tactus/train/logger.h"
#include "tactus/train/model.h"
#include "tactus/train/saver.h"
#include "tactus/train/tracer.h"
#include "tactus/train/trial.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/feed/indexed_source.h"
#include "train/setup/batching.h"

namespace tactus::detail {
namespace {

void add_model_metrics(Metrics& metrics, const Model& model) {
  for (auto& [name, metric] : model.metrics()) {
    if (metrics.emplace(name, std::move(metric)).second) continue;
    throw InputError(std::format("the model already has a metric named \"{}\"", name));
  }
  for (const auto& [name, metric] : metrics) {
    if (!metric) throw InputError(std::format("the metric \"{}\" is null", name));
    if (!is_reserved_key(name)) continue;
    throw InputError(std::format("a metric cannot be named \"{}\": Tactus writes that key", name));
  }
}

void adapt_to_trials(TrainerSetup& setup) {
  // A copy, since a trial may remove callbacks.
  for (const auto& callback : std::vector(setup.callbacks)) {
    if (const auto* const trial = dynamic_cast<const Trial*>(callback.get())) trial->adapt(setup);
  }
}

bool writes_for_the_run(const std::shared_ptr<Callback>& callback) {
  return std::dynamic_pointer_cast<Logger>(callback) ||
         std::dynamic_pointer_cast<Saver>(callback) || std::dynamic_pointer_cast<Tracer>(callback);
}

// It would begin its data again on a resume, and nothing would show that.
void check_stores_position(const BatchSource& source) {
  SavedState saved;
  source.save_state(saved);
  source.save_rank_state(saved);
  if (!saved.values.empty() || !saved.tensors.empty()) return;
  throw InputError(
      std::format("the batch source \"{}\" stores no position, so its run could not resume; "
                  "override save_state and load_state",
                  source.name()));
}

void check_stream(const TrainerSetup& setup) {
  if (setup.train_data) throw InputError("give a Trainer train_data or a batch_source, not both");
  if (!setup.run.dir.empty()) check_stores_position(*setup.batch_source);
  if (!setup.train.drop_last && !setup.train.bucket_by_length) return;
  throw InputError(std::format("train.{} is for train_data; a batch source makes its own batches",
                               setup.train.drop_last ? "drop_last" : "bucket_by_length"));
}

void attach_source(const TrainerSetup& setup) {
  if (DatasetSource* const source = dataset_source_of(setup)) {
    if (!setup.train_data) {
      throw InputError(std::format("the batch source \"{}\" needs train_data", source->name()));
    }
    source->attach(setup);
  } else if (setup.batch_source) {
    check_stream(setup);
  }
}

void check_training_data(const TrainerSetup& setup) {
  if (!setup.train_data) return;
  if (setup.train_data->size() == 0) {
    throw InputError("the training data is empty");
  }
  if (setup.train.max_duration.unit() == TimeUnit::Token && setup.train_data->tokens_in(0) == 0) {
    throw InputError("max_duration is in tokens, but the training data has no tokens");
  }
}

// Such a stream is one epoch, so the default interval means that.
void evaluate_stream_at_its_end(TrainerSetup& setup) {
  if (!setup.batch_source || setup.batch_source->batches_per_epoch()) return;
  const Time every = setup.train.eval_interval.every().value_or(0);
  if (every.unit() == TimeUnit::Epoch && every.count() == 1) {
    setup.train.eval_interval = Time::forever();
  }
}

}  // namespace

TrainerSetup completed(TrainerSetup setup) {
  if (!setup.model) throw InputError("a Trainer needs a model");
  if (!setup.optimizer) setup.optimizer = std::make_shared<AdamW>();
  if (!setup.clock) {
    setup.clock = [] { return std::chrono::steady_clock::now().time_since_epoch(); };
  }
  setup.run = validated(setup.run);
  setup.train = validated(setup.train);
  setup.recovery = validated(setup.recovery);
  setup.load = validated(setup.load);
  setup.distributed = validated(setup.distributed);
  setup.loss_scaler = validated(setup.loss_scaler);
  adapt_to_trials(setup);
  if (!setup.world->group()->is_first()) std::erase_if(setup.callbacks, writes_for_the_run);

  attach_source(setup);
  check_training_data(setup);
  evaluate_stream_at_its_end(setup);
  std::set<std::string> names;
  for (Evaluator& evaluator : setup.evaluators) {
    if (evaluator.data) evaluator.data = scored_data(evaluator, setup.train.batch_size);
    if (!evaluator.data || evaluator.data->size() == 0) {
      throw InputError(std::format("evaluator \"{}\" has no data", evaluator.name));
    }
    if (!names.insert(evaluator.name).second) {
      throw InputError(std::format("two evaluators are named \"{}\"", evaluator.name));
    }
    check_benchmark(evaluator, *setup.model);
  }
  add_model_metrics(setup.metrics, *setup.model);
  return setup;
}

nlohmann::json fingerprints_of(const TrainerSetup& setup) {
  nlohmann::json prints = nlohmann::json::object();
  if (setup.has_training_data()) prints["training data"] = training_source(setup)->fingerprint();
  if (const Tokenizer* const tokenizer = setup.model ? setup.model->tokenizer() : nullptr) {
    // Of the tokens and not of the tokenizer's files, whose form may change between versions.
    Checksum tokens;
    for (TokenId id = 0; id < tokenizer->size(); ++id) {
      tokens.add(tokenizer->decode({&id, 1})).add("\n");
    }
    prints["vocabulary"] = tokens.hex();
  }
  for (const Evaluator& evaluator : setup.evaluators) {
    prints["evaluators"][evaluator.name] = evaluator.data->fingerprint();
  }
  const bool is_compared = !setup.run.dir.empty() || setup.run.resume != "auto";
  if (!is_compared) return prints;
  const auto add_contents = [&](const std::string& title, const Dataset& data) {
    if (const auto contents = content_fingerprint(data)) prints["contents"][title] = *contents;
  };
  if (setup.train_data) add_contents("the training data", *setup.train_data);
  for (const Evaluator& evaluator : setup.evaluators) {
    add_contents(std::format("the data of evaluator \"{}\"", evaluator.name), *evaluator.data);
  }
  return prints;
}

}  // namespace tactus::detail
