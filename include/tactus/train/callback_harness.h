#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tactus/train/logger.h"

namespace tactus {

/// The run that a CallbackHarness pretends to be.
struct HarnessOptions {
  Time max_duration = "100ba";
  std::int64_t batches_per_epoch = 10;
  /// What each step adds to the clock.
  std::int64_t samples_per_batch = 1;
  std::int64_t tokens_per_batch = 0;
  std::chrono::nanoseconds time_per_batch = std::chrono::seconds(1);
  double learning_rate = 0.1;
  std::vector<std::string> evaluators = {"eval"};
  /// What each evaluation reports besides "loss".
  std::vector<std::string> metrics;
  /// For a callback that writes files. It is created.
  std::filesystem::path run_dir;
  /// For a callback that looks inside the model. It is never trained.
  std::shared_ptr<Model> model;
};

/// Tests a callback without a model or data, in any test framework. The test says what happens,
/// and the callback gets the State and the Control that a Trainer would give it.
class CallbackHarness {
 public:
  using Scores = std::map<std::string, double>;

  /// Emits INIT, BEFORE_LOAD, AFTER_LOAD and FIT_START.
  explicit CallbackHarness(std::shared_ptr<Callback> callback, HarnessOptions options = {});
  CallbackHarness(const CallbackHarness&) = delete;
  CallbackHarness& operator=(const CallbackHarness&) = delete;
  ~CallbackHarness();

  /// Emits the events of one batch, with those of any epoch that it begins or ends. With `scores`,
  /// the first evaluator gives those before the last *_CHECKPOINT. It throws if the run is over.
  void step(double loss = 1, const Scores& scores = {});
  /// Emits the events of an evaluation, by default the first evaluator's.
  void evaluate(const Scores& scores, const std::string& evaluator = {});
  /// Emits FIT_END, and closes the callback.
  void finish();
  /// Emits one event and changes nothing else.
  void emit(Event event);
  void set_clock(const Timestamp& now);

  /// What the callback would store in a checkpoint. Include saved_state.h to look inside.
  SavedState saved_state() const;
  /// Closes the callback and goes on with `fresh`, as a run would from a checkpoint of this moment.
  void resume(std::shared_ptr<Callback> fresh);

  /// Not const, so that a test can set batch(), outputs() or user_state().
  State& state();
  /// Since the harness was made, as a Logger gets them.
  const std::vector<Record>& records() const { return records_; }
  /// The numbers that those have under a key, in order. Each step has "loss" and "lr".
  std::vector<double> logged(const std::string& key) const;
  /// The same for one kind of Attachment, such as LoggedImage.
  template <class Kind>
  std::vector<Kind> attached(const std::string& key) const {
    std::vector<Kind> all;
    for (const Record& record : records_) {
      if (!record.attachments.contains(key)) continue;
      all.push_back(std::get<Kind>(record.attachments.at(key)));
    }
    return all;
  }

  bool stop_requested() const;
  /// Whether it has asked since this was last called.
  bool take_save_request();
  bool take_pause_request();

 private:
  struct Session;

  void open_spans();
  void close_spans(const Scores& scores);

  HarnessOptions options_;
  std::vector<Record> records_;
  std::unique_ptr<Session> session_;
};

}  // namespace tactus
