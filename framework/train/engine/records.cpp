#include "train/engine/records.h"

#include <utility>

namespace tactus::detail {

bool Records::is_due(Event event) const {
  if (event == Event::BATCH_END || event == Event::EVAL_END) return true;
  // In a step or an evaluation, its own record will take what is logged now.
  const bool record_follows = event < Event::FIT_START ||
                              (event >= Event::ITERATION_START && event < Event::BATCH_END) ||
                              (event >= Event::EVAL_BEFORE_ALL && event < Event::EVAL_END);
  return !record_follows && !data_.logged.empty();
}

void Records::hold(Event event) {
  Record record{.kind = Record::Kind::Event,
                .timestamp = data_.clock.progress().after,
                .attachments = data_.logged.take_attachments()};
  Held& held = held_.emplace(Held{
      event, std::move(record), data_.logged.take_numbers(), {data_.clock.progress(), data_.step}});
  if (event == Event::BATCH_END) {
    held.record.kind = Record::Kind::Train;
    held.values.insert({{"loss", data_.step.loss()}, {"lr", data_.step.learning_rate()}});
  } else if (event == Event::EVAL_END) {
    const Evaluation& result = data_.evaluations.latest().at(data_.evaluations.running());
    held.record.kind = Record::Kind::Eval;
    held.record.source = data_.evaluations.running();
    held.record.count = result.count;
    held.record.standard_errors = result.standard_errors;
    for (const auto& [name, value] : result.metrics) {
      const bool is_logged = held.values.contains(name) || held.record.attachments.contains(name);
      if (!is_logged || !data_.evaluations.is_from_set(name)) held.values[name] = value;
    }
    held.record.attachments.insert(result.tables.begin(), result.tables.end());
  } else {
    held.record.source = to_string(event);
  }
}

void Records::on_event(Event event) {
  if (!is_due(event)) return;
  if (event != Event::BATCH_END) flush();
  hold(event);
  if (event != Event::BATCH_END || !read_step_) flush();
}

void Records::flush() {
  if (read_step_) read_step_();
  std::optional<Held> held = std::exchange(held_, {});
  if (!held) return;
  for (const auto& [key, reading] : held->values) held->record.values[key] = reading.value();
  published_step_ = std::move(held->step);
  publish_(held->record, published_state_, held->event);
}

}  // namespace tactus::detail
