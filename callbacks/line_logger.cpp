#include "tactus/callbacks/line_logger.h"

#include <fstream>

#include "checkpoint/run_outputs.h"
#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"

namespace tactus::detail {

void LineLogger::open(const State& state) {
  path_ = state.run_dir() / file_name_;
  inspect_file();
  const std::int64_t now = state.timestamp().batch;
  std::ifstream existing(path_);
  std::int64_t bytes = 0;
  std::int64_t lines_of_now = 0;
  bool has_earlier = false;
  // A line that a kill cut short has no newline, and so ends the file.
  for (std::string line; std::getline(existing, line) && !existing.eof();) {
    const std::int64_t batch = batch_in(line);
    if (batch > now || (batch == now && lines_of_now == lines_of_batch_)) break;
    if (batch == now) ++lines_of_now;
    has_earlier = has_earlier || (batch >= 0 && batch < now);
    bytes += std::ssize(line) + 1;
  }
  if (has_earlier && lines_of_now < lines_of_batch_) {
    log::warning("{} lacks lines from before the checkpoint", path_.string());
  }
  file_.emplace(path_, File::Mode::Append).truncate(bytes);
  record_output(state.run_dir(), path_);
}

void LineLogger::rewrite(std::string_view contents) {
  write_file_atomically(path_, contents);
  file_.emplace(path_, File::Mode::Append);
}

void LineLogger::fit_start(const State& state, Control& /*control*/) {
  if (!state.run_dir().empty()) open(state);
}

// A load in the middle of training is a rollback.
void LineLogger::after_load(const State& state, Control& /*control*/) {
  if (file_) open(state);
}

void LineLogger::fit_end(const State& /*state*/, Control& /*control*/) {
  if (file_) file_->sync();
}

void LineLogger::record(const Record& record, const State& state) {
  if (!file_) return;
  if (record.kind == Record::Kind::Train) lines_of_batch_ = 0;
  const std::optional<std::string> line = line_for(record, state);
  if (!line || !file_) return;
  file_->write(*line + '\n');
  ++lines_of_batch_;
}

void LineLogger::save_state(SavedState& saved) const {
  saved.values["lines_of_batch"] = lines_of_batch_;
}

void LineLogger::load_state(const SavedState& saved) {
  lines_of_batch_ = saved.values.at("lines_of_batch");
}

}  // namespace tactus::detail
