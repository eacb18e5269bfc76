#include "tactus/train/trainer.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <utility>

#include "distributed/world.h"
#include "ops/gpu.h"
#include "ops/routing.h"
#include "tactus/core/log.h"
#include "train/feed/indexed_source.h"
#include "train/loop/rehearsal.h"
#include "train/run.h"
#include "train/setup/batching.h"
#include "train/setup/process_checks.h"
#include "train/setup/unused_gpu.h"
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

// Whoever links a program of their own to a build without CUDA has chosen the CPU.
detail::OnUnusedGpu response_to_unused_gpu(const TrainerSetup& setup, bool is_command) {
  const bool trains = setup.has_training_data() && !setup.recipe.check_only;
  const bool refuses = trains && (is_command || ops::kBuiltForCuda);
  return refuses ? detail::OnUnusedGpu::Refuse : detail::OnUnusedGpu::Warn;
}

std::unique_ptr<detail::Run> make_run(TrainerSetup setup) {
  const bool owns_process = setup.world != nullptr;
  const bool may_use_gpu = setup.run.device != Device::Cpu && ops::gpu_count() > 0;
  const auto give_back = c10::make_scope_exit(
      [owns_process,
       hosts = detail::ProcessSettings::present(may_use_gpu ? ops::gpu_at(0).type() : c10::kCPU)] {
        if (!owns_process) hosts.apply();
      });
  if (!setup.world) setup.world = std::make_shared<detail::World>(detail::World::Stay::UntilExit);
  const std::shared_ptr<detail::World> world = setup.world;
  world->join(std::chrono::nanoseconds(validated(setup.distributed).timeout.count()));
  try {
    detail::check_for_unused_gpu(setup.run.device, response_to_unused_gpu(setup, owns_process));
    return std::make_unique<detail::Run>(std::move(setup), owns_process);
  } catch (...) {
    tell_other_processes(*world);
    throw;
  }
}

// The frame of every public call: the run's settings are in force, and a failure closes all.
void guarded(detail::Run& run, const std::function<void()>& work) {
  if (run.context.engine.is_closed()) throw Error("the Trainer has been closed");
  const detail::RunSettings::Scope settings(run.settings);
  const ops::KernelScope kernels(run.context.setup.run.kernels);
  const ops::GraphScope graphs(run.context.setup.run.cuda_graphs);
  try {
    work();
  } catch (...) {
    tell_other_processes(*run.context.setup.world);
    run.loop.reset();
    run.context.engine.close_quietly();
    run.storage.unlock();
    throw;
  }
}

// Without a max_duration that depends on the call, which may thus carry a finished run on.
void choose_length(detail::Run& run, bool is_in_parts) {
  detail::StateData& data = run.context.data;
  const bool was_over = data.is_over();
  const bool was_finished = data.is_finished();
  data.clock.set_length(
      detail::length_of_run(run.context.setup, data.clock.progress(), is_in_parts));
  if (!was_over || data.is_over()) return;
  if (was_finished) run.storage.note_reopening();
  data.reopen();
}

FitResult fit_for(detail::Run& run, std::optional<Time> duration) {
  FitResult result;
  guarded(run, [&] {
    detail::RunContext& context = run.context;
    if (!context.setup.has_training_data()) {
      throw InputError("fit() needs train_data or a batch_source");
    }
    const at::AutoGradMode with_gradients(true);
    if (context.setup.recipe.check_only) {
      detail::rehearse(context, run.stepper, run.inference);
      return;
    }
    choose_length(run, /*is_in_parts=*/duration.has_value());
    run.mirror->around([&] {
      if (!run.loop) {
        run.loop = std::make_unique<detail::TrainingLoop>(context, run.stepper, run.inference,
                                                          run.storage);
      }
      result.finished = run.loop->fit(duration);
      if (result.finished) run.loop.reset();
      return !run.loop || !run.loop->has_unsaved_steps();
    });
  });
  return result;
}

}  // namespace

Trainer::Trainer(TrainerSetup setup) : run_(make_run(std::move(setup))) {
  detail::Run& run = *run_;
  guarded(run, [&] {
    if (!run.context.setup.distributed.shards_model()) {
      run.context.data.model_state.allow_loading_on_demand();
    }
    run.context.emit(Event::INIT);
    if (DatasetSource* const source = detail::dataset_source_of(run.context.setup)) {
      source->start(run.context.setup, run.context.state);
    }
    if (const auto& prepare = run.context.setup.recipe.before_placement) prepare(run.context.state);
    detail::place_model(run.context);
    if (run.context.setup.has_training_data()) run.stepper.attach_optimizer();

    // `check` gives a large model no memory, and components may read its weights at these events.
    const bool has_weights =
        std::ranges::none_of(run.context.data.model->parameters(), &at::Tensor::is_meta);
    const bool announces = has_weights || run.context.setup.distributed.shards_model();
    if (announces) run.context.emit(Event::BEFORE_LOAD);
    run.storage.start_or_resume();
    detail::check_processes_match(run.context);
    if (announces) run.context.emit(Event::AFTER_LOAD);
  });
}

Trainer::~Trainer() {
  // While an error is on its way, the other processes may not be here to save.
  if (!run_->loop || run_->context.engine.is_closed() || std::uncaught_exceptions() > 0) return;
  try {
    save();
  } catch (const std::exception& error) {
    log::write(log::Level::Error, error.what());
  }
}

FitResult Trainer::fit() { return fit_for(*run_, {}); }

FitResult Trainer::fit(Time duration) { return fit_for(*run_, duration); }

void Trainer::pause() { run_->context.data.requests.request_pause(); }

void Trainer::save() {
  guarded(*run_, [this] {
    if (!run_->loop || !run_->loop->has_unsaved_steps()) return;
    run_->mirror->around([this] {
      run_->loop->save();
      return true;
    });
  });
}

void Trainer::reopen() {
  guarded(*run_, [this] {
    detail::StateData& data = run_->context.data;
    if (data.clock.progress().reached_max_duration()) return;
    if (data.is_finished()) run_->storage.note_reopening();
    data.reopen();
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
    if (run_->loop) run_->loop->save();
    run_->loop.reset();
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
  save();
  guarded(*run_, [this] { run_->context.engine.close(); });
  run_->mirror->close();
  run_->storage.unlock();
}

}  // namespace tactus
