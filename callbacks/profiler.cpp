#include "tactus/callbacks/profiler.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/json.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"
#include "tactus/train/algorithm.h"

namespace tactus {
namespace {

// What the Trainer does between this event and the next, if it takes any time.
const char* work_after(Event event) {
  switch (event) {
    case Event::BEFORE_DATALOADER:
    case Event::EVAL_START:
    case Event::EVAL_BATCH_END:
      return "data wait";
    case Event::BEFORE_FORWARD:
    case Event::EVAL_BEFORE_FORWARD:
      return "forward";
    case Event::BEFORE_LOSS:
    case Event::EVAL_AFTER_FORWARD:
      return "loss";
    case Event::BEFORE_BACKWARD:
      return "backward";
    case Event::AFTER_TRAIN_BATCH:
      return "optimizer";
    case Event::BATCH_CHECKPOINT:
    case Event::EPOCH_CHECKPOINT:
    case Event::ITERATION_CHECKPOINT:
      return "savers";
    default:
      return nullptr;
  }
}

}  // namespace

void ProfilerOptions::declare(OptionSet& options) {
  options.add("start", start, "When to record the first trace.");
  options.add("batches", batches, "How many batches a trace covers.").at_least(1).at_most(10'000);
  options.add("interval", interval, "How often to record another. Zero is never.");
}

bool Profiler::is_due(const State& state) const {
  const Progress& progress = state.progress();
  if (progress.fraction_of(options_.start) < 1) return false;
  Progress earlier = progress;
  earlier.now = progress.before;
  return progress.now.batch == 0 || earlier.fraction_of(options_.start) < 1 ||
         options_.interval.includes_step(state, Event::BATCH_END);
}

void Profiler::before_dataloader(const State& state, Control& /*control*/) {
  batch_ = state.timestamp().batch + 1;
  if (!file_.empty() && --batches_left_ == 0) write();
  if (!file_.empty() || !is_due(state)) return;
  if (state.run_dir().empty()) throw InputError("writing a trace needs run.dir");
  file_ = state.run_dir() / "traces" / std::format("batch-{}.json", batch_);
  batches_left_ = options_.batches;
}

void Profiler::note(const detail::Span& span) {
  if (file_.empty() || span.component == this) return;
  if (span.component != nullptr) {
    const bool is_algorithm = dynamic_cast<const Algorithm*>(span.component) != nullptr;
    slices_.push_back({span.component->name(), is_algorithm ? "algorithm" : "callback", span.start,
                       span.end, batch_});
    return;
  }
  if (const char* const work = previous_event_ ? work_after(previous_event_->event) : nullptr) {
    slices_.push_back({work, "work", previous_event_.value_or(span).end, span.start, batch_});
  }
  slices_.push_back({std::string(to_string(span.event)), "event", span.start, span.end, batch_});
  previous_event_ = span;
}

void Profiler::write() {
  const std::filesystem::path file = std::exchange(file_, {});
  const std::vector<Slice> slices = std::exchange(slices_, {});
  previous_event_.reset();
  if (slices.empty()) return;

  using Microseconds = std::chrono::duration<double, std::micro>;
  const Moment origin = std::ranges::min_element(slices, {}, &Slice::start)->start;
  nlohmann::json events = nlohmann::json::array();
  for (const Slice& slice : slices) {
    events.push_back({{"name", slice.name},
                      {"cat", slice.category},
                      {"ph", "X"},
                      {"ts", Microseconds(slice.start - origin).count()},
                      {"dur", Microseconds(slice.end - slice.start).count()},
                      {"pid", 0},
                      {"tid", 0},
                      {"args", {{"batch", slice.batch}}}});
  }
  const nlohmann::json trace = {{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}};
  detail::create_folder(file.parent_path());
  detail::write_file_atomically(file, detail::json_line(trace));
  log::info("Wrote the trace {}", file.string());
}

}  // namespace tactus
