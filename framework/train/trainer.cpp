#include "tactus/train/trainer.h"

#include <ATen/Context.h>

#include <utility>

#include "tactus/distributed/world.h"
#include "tactus/ops/routing.h"
#include "tactus/train/evaluation/evaluation.h"
#include "tactus/train/loop/training_loop.h"
#include "tactus/train/replication.h"
#include "tactus/train/run.h"
#include "tactus/train/saving/resume.h"

namespace tactus {
namespace {

// Of the exception being handled. A signal ends all processes together, so it is no failure.
void tell_other_processes() {
  try {
    throw;
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
  } catch (...) {
    detail::world()->announce_failure(detail::message_of());
  }
}

std::unique_ptr<detail::Run> make_run(TrainerSetup setup) {
  detail::world(std::chrono::nanoseconds(validated(setup.distributed).timeout.count()));
  try {
    return std::make_unique<detail::Run>(std::move(setup));
  } catch (...) {
    tell_other_processes();
    throw;
  }
}

// The frame of every public call: the run's kernels are in force, and a failure closes all.
void guarded(detail::Run& run, const std::function<void()>& work) {
  if (run.engine.is_closed()) throw Error("the Trainer has been closed");
  const ops::KernelScope kernels(run.setup.run.kernels);
  const ops::GraphScope graphs(run.setup.run.cuda_graphs);
  try {
    work();
  } catch (...) {
    tell_other_processes();
    run.engine.close_quietly();
    run.lock.reset();
    throw;
  }
}

}  // namespace

Trainer::Trainer(TrainerSetup setup) : run_(make_run(std::move(setup))) {
  detail::Run& run = *run_;
  guarded(run, [&] {
    at::manual_seed(run.setup.run.seed);
    run.emit(Event::INIT);
    detail::replicate(run);

    run.emit(Event::BEFORE_LOAD);
    detail::start_or_resume(run);
    detail::check_alike(run);
    run.emit(Event::AFTER_LOAD);
  });
}

Trainer::~Trainer() = default;

void Trainer::fit() {
  guarded(*run_, [this] {
    if (!run_->setup.train_data) throw InputError("fit() needs train_data");
    const at::AutoGradMode with_gradients(true);
    detail::train(*run_);
  });
}

std::map<std::string, Evaluation> Trainer::eval() {
  std::map<std::string, Evaluation> results;
  guarded(*run_, [&] {
    if (run_->setup.evaluators.empty()) throw InputError("there is no data to evaluate on");
    std::vector<const Evaluator*> all;
    for (const Evaluator& evaluator : run_->setup.evaluators) all.push_back(&evaluator);
    // Training goes by its own evaluations, to know which are still due and which was best.
    auto of_training = std::exchange(run_->data.evaluations, {});
    run_->emit(Event::EVAL_STANDALONE_START);
    detail::evaluate(*run_, all, [] { return false; });
    run_->emit(Event::EVAL_STANDALONE_END);
    results = std::exchange(run_->data.evaluations, std::move(of_training));
  });
  return results;
}

void Trainer::predict(std::shared_ptr<const Dataset> data, const PredictionHandler& handle) {
  guarded(*run_, [&] {
    if (!data) throw InputError("predict() needs data");
    detail::predict(*run_, std::move(data), handle);
  });
}

std::vector<TensorMap> Trainer::predict(std::shared_ptr<const Dataset> data) {
  std::vector<TensorMap> results;
  predict(std::move(data),
          [&](const Batch&, const TensorMap& predictions) { results.push_back(predictions); });
  return results;
}

LoadResult Trainer::load(const LoadOptions& options) {
  LoadResult result;
  guarded(*run_, [&] {
    run_->emit(Event::BEFORE_LOAD);
    result = detail::load_checkpoint(*run_, options);
    run_->emit(Event::AFTER_LOAD);
  });
  return result;
}

Subscription Trainer::on(Event event, Subscriber subscriber) {
  return run_->engine.subscribe(event, std::move(subscriber));
}

const std::optional<LoadResult>& Trainer::loaded() const { return run_->loaded; }

const State& Trainer::state() const { return run_->state; }

State& Trainer::state() { return run_->state; }

void Trainer::close() {
  if (run_->engine.is_closed()) return;
  guarded(*run_, [this] { run_->engine.close(); });
  run_->lock.reset();
}

}  // namespace tactus
