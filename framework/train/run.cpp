#include "tactus/train/run.h"

#include <format>
#include <set>
#include <utility>

#include "tactus/core/checksum.h"
#include "tactus/distributed/world.h"
#include "tactus/ops/memory_budget.h"
#include "tactus/optim/adam.h"
#include "tactus/train/setup/algorithm_checks.h"
#include "tactus/train/setup/hardware.h"
#include "tactus/train/step/device_batch.h"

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

bool writes_for_the_run(const std::shared_ptr<Callback>& callback) {
  return std::dynamic_pointer_cast<Logger>(callback) ||
         std::dynamic_pointer_cast<Saver>(callback) || std::dynamic_pointer_cast<Tracer>(callback);
}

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
  if (!world()->is_first()) std::erase_if(setup.callbacks, writes_for_the_run);

  if (setup.train_data && setup.train_data->size() == 0) {
    throw InputError("the training data is empty");
  }
  if (setup.train_data && setup.train.max_duration.unit() == TimeUnit::Token &&
      setup.train_data->tokens_in(0) == 0) {
    throw InputError("max_duration is in tokens, but the training data has no tokens");
  }
  std::set<std::string> names;
  for (Evaluator& evaluator : setup.evaluators) {
    if (evaluator.data) evaluator.data = scored_data(evaluator, setup.train.batch_size);
    if (!evaluator.data || evaluator.data->size() == 0) {
      throw InputError(std::format("evaluator \"{}\" has no data", evaluator.name));
    }
    if (!names.insert(evaluator.name).second) {
      throw InputError(std::format("two evaluators are named \"{}\"", evaluator.name));
    }
  }
  add_model_metrics(setup.metrics, *setup.model);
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

std::int64_t memory_budget_of(const TrainOptions& train, const Placement& placement) {
  if (train.microbatch_size.samples) return ops::MemoryBudget::kUnlimited;
  if (train.memory_budget_gib) {
    return static_cast<std::int64_t>(*train.memory_budget_gib * (1 << 30));
  }
  return ops::usable_memory() / 2 / placement.local_size;
}

void join_processes(const TrainerSetup& setup, StateData& data) {
  const std::chrono::nanoseconds timeout(setup.distributed.timeout.count());
  world()->set_timeout(timeout);
  data.device = prepare_hardware(setup.run, world()->placement());
  data.precision = precision_on(data.device, setup.run.precision);
  data.group = data.device.is_cuda() ? world_on_gpus(timeout) : world();
  if (data.group->size() == 1) return;
  data.strategy = static_cast<Strategy>(1 + setup.distributed.zero_stage);
  for (const auto& [name, metric] : setup.metrics) {
    if (setup.evaluators.empty() || metric->partial()) continue;
    throw InputError(
        std::format("the metric \"{}\" needs partial() and merge() for several processes", name));
  }
}

}  // namespace

Sampler training_sampler(const TrainerSetup& setup) {
  // Child 0 of every seed's key is left to evaluation.
  return {setup.train_data,      setup.train.batch_size,
          setup.train.shuffle,   RandomKey(setup.run.seed)[1],
          world()->rank(),       world()->size(),
          setup.train.drop_last, setup.train.bucket_by_length};
}

void shape_batch(const TrainerSetup& setup, const Progress& progress, BatchShape& shape) {
  for (const auto& algorithm : setup.algorithms) {
    with_error_context(*algorithm, "shape", [&] {
      algorithm->shape(progress, shape);
      if (shape.size.count < 1 || shape.max_length.value_or(1) < 1) {
        throw Error("a batch's size and length must be at least 1");
      }
      if (shape.max_length && setup.train_data->tokens_in(0) == 0) {
        throw InputError("it cuts sequences, and the training data has no tokens");
      }
    });
  }
}

std::shared_ptr<const Dataset> scored_data(const Evaluator& evaluator, BatchSize batch_size) {
  if (!evaluator.max_batches) return evaluator.data;
  const Sampler in_order{evaluator.data, batch_size, /*shuffle=*/false, RandomKey(0)};
  DataPosition end;
  for (std::int64_t batch = 0; batch < *evaluator.max_batches && end.epoch == 0; ++batch) {
    end = in_order.plan(end).next;
  }
  return end.epoch == 0 ? first_samples(evaluator.data, end.sample) : evaluator.data;
}

Progress initial_progress(const TrainerSetup& setup) {
  Progress progress{.max_duration = setup.train.max_duration};
  if (setup.train.iteration_length) {
    progress.epochs_per_iteration = setup.train.iteration_length->count();
  }
  if (!setup.train_data) return progress;

  progress.batches_per_epoch = training_sampler(setup).batches_in_epoch(0);
  BatchShape first{setup.train.batch_size};
  shape_batch(setup, progress, first);
  if (first.size != setup.train.batch_size || (first.size.in_tokens && first.max_length)) {
    progress.samples_per_epoch = setup.train_data->size();
  }
  return progress;
}

Run::Run(TrainerSetup given)
    : setup(completed(std::move(given))),
      engine(data, setup.algorithms, setup.callbacks,
             [this](Event event) { publish_record(event); }),
      savers(savers_of(setup)),
      fingerprints(fingerprints_of(setup)),
      microbatch_size(setup.train.microbatch_size.samples),
      memory_budget(memory_budget_of(setup.train, world()->placement())) {
  join_processes(setup, data);
  if (data.precision == Precision::Fp16) {
    scaler = std::make_unique<LossScaler>(setup.loss_scaler, data.device);
  }
  data.run_dir = setup.run.dir;
  data.model = setup.model;
  data.optimizer = setup.optimizer;
  for (const Evaluator& evaluator : setup.evaluators) {
    data.evaluator_names.push_back(evaluator.name);
  }
  data.metric_names = {"loss"};
  std::ranges::copy(setup.model->loss_names(), std::back_inserter(data.metric_names));
  for (const auto& [name, metric] : setup.metrics) data.metric_names.push_back(name);
  if (const auto problems = problems_of(setup.algorithms, *setup.model); !problems.empty()) {
    throw InputError(problems.front().message);
  }
  data.progress = initial_progress(setup);
  if (setup.run.dir.empty()) return;
  if (!setup.recipe.check_only && data.group->is_first()) lock.emplace(setup.run.dir);
  folder.emplace(setup.run.dir);
}

double Run::lr_factor() const {
  if (!setup.schedule) return 1;
  Progress progress = data.progress;
  progress.now.batch -= data.schedule_lag;
  return setup.schedule->factor(progress);
}

void Run::settle() {
  if (const std::optional<StepHealth> step = std::exchange(unjudged, {})) {
    if (judge(*step, setup.recovery, recovery, [] { return false; }) != Verdict::Apply) {
      ++data.skipped_steps;
    }
  }
  records.publish();
}

void Run::publish_record(Event event) {
  if (!records.is_due(event)) return;
  if (event != Event::BATCH_END) settle();
  records.hold(event);
  if (event != Event::BATCH_END || !reads_late()) records.publish();
}

void Run::emit(Event event) {
  const BatchWatch watch(data.batch);
  engine.emit(event);
  watch.refresh_host_copy();
}

}  // namespace tactus::detail
