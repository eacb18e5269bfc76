#include "tactus/train/trainer.h"

#include <ATen/Context.h>

#include <utility>

#include "distributed/world.h"
#include "ops/routing.h"
#include "train/loop/training_loop.h"
#include "train/run.h"
#include "train/setup/process_checks.h"
#include "train/step/placement.h"

namespace tactus {
namespace {

// Of the exception being handled. A signal ends all processes together, so it is no failure.
void tell_other_processes(detail::World& world) {
  try {
    throw;
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
  } catch (...) {
    world.group()->announce_failure(detail::message_of());
  }
}

std::unique_ptr<detail::Run> make_run(TrainerSetup setup) {
  if (!setup.world) setup.world = std::make_shared<detail::World>(detail::World::Stay::UntilExit);
  const std::shared_ptr<detail::World> world = setup.world;
  world->join(std::chrono::nanoseconds(validated(setup.distributed).timeout.count()));
  try {
    return std::make_unique<detail::Run>(std::move(setup));
  } catch (...) {
    tell_other_processes(*world);
    throw;
  }
}

// The frame of every public call: the run's kernels are in force, and a failure closes all.
void guarded(detail::Run& run, const std::function<void()>& work) {
  if (run.context.engine.is_closed()) throw Error("the Trainer has been closed");
  const ops::KernelScope kernels(run.context.setup.run.kernels);
  const ops::GraphScope graphs(run.context.setup.run.cuda_graphs);
  try {
    work();
  } catch (...) {
    tell_other_processes(*run.context.setup.world);
    run.context.engine.close_quietly();
    run.storage.unlock();
    throw;
  }
}

}  // namespace

Trainer::Trainer(TrainerSetup setup) : run_(make_run(std::move(setup))) {
  detail::Run& run = *run_;
  guarded(run, [&] {
    at::manual_seed(run.context.setup.run.seed);
    run.context.emit(Event::INIT);
    detail::place_model(run.context);
    if (run.context.setup.has_training_data()) run.stepper.attach_optimizer();

    run.context.emit(Event::BEFORE_LOAD);
    run.storage.start_or_resume();
    detail::check_processes_match(run.context);
    run.context.emit(Event::AFTER_LOAD);
  });
}

Trainer::~Trainer() = default;

void Trainer::fit() {
  guarded(*run_, [this] {
    if (!run_->context.setup.has_training_data()) {
      throw InputError("fit() needs train_data or a batch_source");
    }
    const at::AutoGradMode with_gradients(true);
    run_->mirror->around([this] { detail::train(*run_); });
  });
}

std::map<std::string, Evaluation> Trainer::eval() {
  std::map<std::string, Evaluation> results;
  guarded(*run_, [&] { results = run_->inference.evaluate_standalone(); });
  return results;
}

void Trainer::predict(std::shared_ptr<const Dataset> data, const PredictionHandler& handle) {
  guarded(*run_, [&] {
    if (!data) throw InputError("predict() needs data");
    run_->inference.predict(std::move(data), handle);
  });
}

std::vector<TensorMap> Trainer::predict(std::shared_ptr<const Dataset> data) {
  std::vector<TensorMap> results;
  predict(std::move(data),
          [&](const Batch&, const TensorMap& predictions) { results.push_back(predictions); });
  return results;
}

void Trainer::infer(const std::function<void(Model&)>& work) {
  guarded(*run_, [&] { Control(run_->context.data).infer(work); });
}

LoadResult Trainer::load(const LoadOptions& options) {
  LoadResult result;
  guarded(*run_, [&] {
    run_->context.emit(Event::BEFORE_LOAD);
    result = run_->storage.load(options);
    run_->context.emit(Event::AFTER_LOAD);
  });
  return result;
}

Subscription Trainer::on(Event event, Subscriber subscriber) {
  return run_->context.engine.subscribe(event, std::move(subscriber));
}

const std::optional<LoadResult>& Trainer::loaded() const { return run_->storage.loaded(); }

const State& Trainer::state() const { return run_->context.state; }

State& Trainer::state() { return run_->context.state; }

void Trainer::close() {
  if (run_->context.engine.is_closed()) return;
  guarded(*run_, [this] { run_->context.engine.close(); });
  run_->mirror->close();
  run_->storage.unlock();
}

}  // namespace tactus
