#include "tactus/train/run.h"

#include <format>
#include <set>
#include <utility>

#include "tactus/core/checksum.h"
#include "tactus/optim/adamw.h"

namespace tactus::detail {
namespace {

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

  if (setup.train_data && setup.train_data->size() == 0) {
    throw InputError("the training data is empty");
  }
  if (setup.train_data && setup.train.max_duration.unit() == TimeUnit::Token &&
      setup.train_data->tokens_in(0) == 0) {
    throw InputError("max_duration is in tokens, but the training data has no tokens");
  }
  std::set<std::string> names;
  for (const auto& [name, data, interval] : setup.evaluators) {
    if (!data || data->size() == 0) {
      throw InputError(std::format("evaluator \"{}\" has no data", name));
    }
    if (!names.insert(name).second) {
      throw InputError(std::format("two evaluators are named \"{}\"", name));
    }
  }
  return setup;
}

std::vector<Saver*> savers_of(const TrainerSetup& setup) {
  std::vector<Saver*> savers;
  std::set<std::string> folders;
  for (const auto& callback : setup.callbacks) {
    auto* const saver = dynamic_cast<Saver*>(callback.get());
    if (saver == nullptr) continue;
    if (!folders.insert(saver->folder()).second) {
      throw InputError(
          std::format("two savers write to \"{}\"; give each its own folder", saver->folder()));
    }
    savers.push_back(saver);
  }
  return savers;
}

nlohmann::json fingerprints_of(const TrainerSetup& setup) {
  nlohmann::json prints = nlohmann::json::object();
  if (setup.train_data) prints["training data"] = setup.train_data->fingerprint();
  if (const Tokenizer* const tokenizer = setup.model->tokenizer()) {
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
  return prints;
}

// Whether a step or an evaluation is under way, whose record will take what is logged now.
bool record_follows(Event event) {
  return (event >= Event::ITERATION_START && event < Event::BATCH_END) ||
         (event >= Event::EVAL_BEFORE_ALL && event < Event::EVAL_END) || event < Event::FIT_START;
}

}  // namespace

Sampler training_sampler(const TrainerSetup& setup) {
  // Child 0 of every seed's key is left to evaluation.
  return {setup.train_data, setup.train.batch_size, setup.train.shuffle,
          RandomKey(setup.run.seed)[1]};
}

Progress initial_progress(const TrainerSetup& setup) {
  Progress progress{.max_duration = setup.train.max_duration};
  if (setup.train_data) progress.batches_per_epoch = training_sampler(setup).batches_in_epoch(0);
  if (setup.train.iteration_length) {
    progress.epochs_per_iteration = setup.train.iteration_length->count();
  }
  return progress;
}

Run::Run(TrainerSetup given)
    : setup(completed(std::move(given))),
      engine(state, control, setup.algorithms, setup.callbacks,
             [this](Event event) { publish_record(event); }),
      savers(savers_of(setup)),
      fingerprints(fingerprints_of(setup)) {
  data.run_dir = setup.run.dir;
  data.model = setup.model;
  data.optimizer = setup.optimizer;
  for (const Evaluator& evaluator : setup.evaluators) {
    data.evaluator_names.push_back(evaluator.name);
  }
  data.progress = initial_progress(setup);
  if (setup.run.dir.empty()) return;
  if (!setup.recipe.check_only) lock.emplace(setup.run.dir);
  folder.emplace(setup.run.dir);
}

void Run::publish_record(Event event) {
  const bool has_own_record = event == Event::BATCH_END || event == Event::EVAL_END;
  if (record_follows(event) || (!has_own_record && data.logged.empty())) return;

  Record record{.kind = Record::Kind::Event,
                .timestamp = data.progress.after,
                .values = std::exchange(data.logged, {})};
  if (event == Event::BATCH_END) {
    record.kind = Record::Kind::Train;
    record.values.insert({{"loss", data.loss}, {"lr", data.learning_rate}});
  } else if (event == Event::EVAL_END) {
    const Evaluation& result = data.evaluations.at(data.evaluator);
    record.kind = Record::Kind::Eval;
    record.source = data.evaluator;
    record.count = result.count;
    for (const auto& [name, value] : result.metrics) record.values[name] = value;
  } else {
    record.source = to_string(event);
  }
  engine.publish(record, event);
}

}  // namespace tactus::detail
