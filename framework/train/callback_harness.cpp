#include "tactus/train/callback_harness.h"

#include <algorithm>
#include <format>
#include <limits>
#include <utility>

#include "core/json.h"
#include "tactus/core/files.h"
#include "tactus/optim/sgd.h"
#include "tactus/train/saved_state.h"
#include "train/engine/engine.h"
#include "train/saving/component_state.h"

namespace tactus {
namespace {

class EmptyModel final : public Model {
 public:
  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& /*batch*/, TensorMap& /*outputs*/) override {
    return {};
  }
};

class RecordKeeper final : public Logger {
 public:
  explicit RecordKeeper(std::vector<Record>& records) : records_(records) {}
  void record(const Record& record, const State& /*state*/) override { records_.push_back(record); }

 private:
  std::vector<Record>& records_;
};

TrainerSetup pretended_setup(const HarnessOptions& options,
                             std::vector<std::shared_ptr<Callback>> callbacks) {
  if (options.batches_per_epoch < 1) throw InputError("batches_per_epoch must be at least 1");
  if (!options.run_dir.empty()) detail::create_folder(options.run_dir);
  TrainerSetup setup{.model = options.model ? options.model : std::make_shared<EmptyModel>(),
                     .optimizer = std::make_shared<Sgd>(SgdOptions{.lr = options.learning_rate}),
                     .callbacks = std::move(callbacks)};
  for (const std::string& name : options.evaluators) setup.evaluators.push_back({.name = name});
  for (const std::string& name : options.metrics) setup.metrics[name] = nullptr;
  return setup;
}

detail::StateData pretended_state(const HarnessOptions& options, const TrainerSetup& setup) {
  const auto alone = std::make_shared<detail::ProcessGroup>();
  return {.run_dir = options.run_dir,
          .has_training_data = true,
          .group = alone,
          .mesh = detail::Mesh(alone, 1),
          .strategy = Strategy::SingleProcess,
          .device = at::kCPU,
          .precision = Precision::Fp32,
          .model = setup.model,
          .optimizer = setup.optimizer,
          .clock = detail::RunClock({.max_duration = options.max_duration,
                                     .batches_per_epoch = options.batches_per_epoch}),
          .evaluations = detail::EvaluationResults(setup)};
}

// Through text and copies, so that what a checkpoint would lose is lost here too.
SavedState as_if_stored(SavedState saved) {
  detail::encode_floats(saved.values);
  saved.values = nlohmann::json::parse(detail::json_line(saved.values));
  detail::decode_floats(saved.values);
  for (auto& [name, tensor] : saved.tensors) tensor = tensor.detach().cpu().clone();
  return saved;
}

bool holds_anything(const SavedState& saved) {
  return !saved.values.empty() || !saved.tensors.empty();
}

}  // namespace

/// What lasts as long as one Trainer would.
struct CallbackHarness::Session {
  Session(std::shared_ptr<Callback> tested, CallbackHarness& harness)
      : callback(std::move(tested)),
        setup(pretended_setup(harness.options_,
                              {callback, std::make_shared<RecordKeeper>(harness.records_)})),
        data(pretended_state(harness.options_, setup)),
        engine(data, setup) {}

  void emit(std::initializer_list<Event> events) {
    for (const Event event : events) engine.emit(event);
  }

  void emit_closing(Event event) {
    if (data.is_over()) data.clock.note_ending(event);
    engine.emit(event);
    data.clock.move_past(event);
  }

  std::shared_ptr<Callback> callback;
  TrainerSetup setup;
  detail::StateData data;
  State state{data};
  detail::Engine engine;
};

CallbackHarness::CallbackHarness(std::shared_ptr<Callback> callback, HarnessOptions options)
    : options_(std::move(options)),
      session_(std::make_unique<Session>(std::move(callback), *this)) {
  session_->emit({Event::INIT, Event::BEFORE_LOAD, Event::AFTER_LOAD, Event::FIT_START});
}

CallbackHarness::~CallbackHarness() = default;

void CallbackHarness::step(double loss, const Scores& scores) {
  using enum Event;
  detail::StateData& data = session_->data;
  if (data.is_over()) throw Error("the run is over: it has reached max_duration or been stopped");
  const bool completes_epoch = data.clock.now().batch_in_epoch + 1 >= options_.batches_per_epoch;
  open_spans();
  session_->emit({BEFORE_DATALOADER, AFTER_DATALOADER});
  data.clock.plan_batch(options_.samples_per_batch, options_.tokens_per_batch, completes_epoch);
  data.step.set_rate(options_.learning_rate, 1);
  emit(BATCH_START);
  data.step.set_loss(std::numeric_limits<double>::quiet_NaN());
  session_->emit({BEFORE_TRAIN_BATCH, BEFORE_FORWARD, AFTER_FORWARD, BEFORE_LOSS, AFTER_LOSS,
                  BEFORE_BACKWARD, AFTER_BACKWARD});
  data.step.set_loss(loss);
  emit(AFTER_TRAIN_BATCH);
  data.model->taps() = {};
  data.clock.count_batch(options_.samples_per_batch, options_.tokens_per_batch,
                         options_.time_per_batch, completes_epoch);
  close_spans(scores);
}

void CallbackHarness::open_spans() {
  const Timestamp& now = session_->data.clock.now();
  if (now.batch_in_epoch > 0) return;
  if (now.epoch_in_iteration == 0) emit(Event::ITERATION_START);
  emit(Event::EPOCH_START);
}

void CallbackHarness::close_spans(const Scores& scores) {
  detail::RunClock& clock = session_->data.clock;
  const bool ends_epoch = clock.progress().emits(Event::EPOCH_END);
  session_->emit_closing(Event::BATCH_END);
  if (ends_epoch) {
    session_->emit_closing(Event::BATCH_CHECKPOINT);
    clock.count_span(Event::EPOCH_END);
    session_->emit_closing(Event::EPOCH_END);
  }
  if (!scores.empty()) evaluate(scores);
  session_->emit_closing(ends_epoch ? Event::EPOCH_CHECKPOINT : Event::BATCH_CHECKPOINT);
}

void CallbackHarness::evaluate(const Scores& scores, const std::string& evaluator) {
  using enum Event;
  detail::EvaluationResults& results = session_->data.evaluations;
  const std::vector<std::string>& names = results.evaluator_names();
  const std::string name = evaluator.empty() && !names.empty() ? names.front() : evaluator;
  if (std::ranges::count(names, name) == 0) {
    throw InputError(std::format("HarnessOptions::evaluators has no \"{}\"", name));
  }
  Evaluation result{.batch = state().timestamp().batch, .count = options_.samples_per_batch};
  for (const std::string& metric : results.metric_names()) {
    result.metrics[metric] = std::numeric_limits<double>::quiet_NaN();
  }
  for (const auto& [metric, value] : scores) {
    if (!result.metrics.insert_or_assign(metric, value).second) continue;
    throw InputError(std::format("HarnessOptions::metrics has no \"{}\"", metric));
  }

  emit(EVAL_BEFORE_ALL);
  results.begin(name);
  session_->emit(
      {EVAL_START, EVAL_BATCH_START, EVAL_BEFORE_FORWARD, EVAL_AFTER_FORWARD, EVAL_BATCH_END});
  results.record(std::move(result));
  emit(EVAL_END);
  results.end();
  emit(EVAL_AFTER_ALL);
}

void CallbackHarness::finish() {
  session_->data.clock.note_ending(Event::FIT_END);
  session_->data.clock.move_past(Event::FIT_END);
  emit(Event::FIT_END);
  session_->engine.close();
}

void CallbackHarness::emit(Event event) {
  if (event == Event::EVAL_END && session_->data.evaluations.running().empty()) {
    throw Error("EVAL_END needs a result, so call evaluate()");
  }
  session_->engine.emit(event);
}

void CallbackHarness::set_clock(const Timestamp& now) { session_->data.clock.take_over(now, 0); }

SavedState CallbackHarness::saved_state() const {
  SavedState saved;
  session_->callback->save_state(saved);
  return as_if_stored(std::move(saved));
}

void CallbackHarness::resume(std::shared_ptr<Callback> fresh) {
  const SavedState shared = saved_state();
  SavedState own;
  session_->callback->save_rank_state(own);
  own = as_if_stored(std::move(own));
  nlohmann::json run = as_if_stored({.values = session_->data.to_json()}).values;
  run["fingerprints"] = nlohmann::json::object();
  session_->engine.close();

  session_ = std::make_unique<Session>(std::move(fresh), *this);
  session_->emit({Event::INIT, Event::BEFORE_LOAD});
  session_->data.user_state = run.at("user");
  session_->data.load(run, run.at("fingerprints"));
  if (holds_anything(shared)) session_->callback->load_state(shared);
  if (holds_anything(own)) session_->callback->load_rank_state(own);
  session_->emit({Event::AFTER_LOAD, Event::FIT_START});
}

State& CallbackHarness::state() { return session_->state; }

std::vector<double> CallbackHarness::logged(const std::string& key) const {
  std::vector<double> all;
  for (const Record& record : records_) {
    if (record.values.contains(key)) all.push_back(record.values.at(key));
  }
  return all;
}

bool CallbackHarness::stop_requested() const { return session_->data.requests.wants_stop(); }
bool CallbackHarness::take_save_request() { return session_->data.requests.take_save_request(); }
bool CallbackHarness::take_pause_request() { return session_->data.requests.take_pause_request(); }

}  // namespace tactus
