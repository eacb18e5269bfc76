#include "tactus/callbacks/metrics_log.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"

namespace tactus {

void MetricsLog::open(const State& state) {
  const std::filesystem::path path = state.run_dir() / "metrics.jsonl";
  std::ifstream existing(path);
  std::int64_t lines = 0;
  std::int64_t bytes = 0;
  // A line that a kill cut short has no newline, and so ends the file.
  for (std::string line; lines < lines_ && std::getline(existing, line) && !existing.eof(); ++lines) {
    bytes += std::ssize(line) + 1;
  }
  if (existing.is_open() && lines < lines_) {
    log::warning("{} lacks {} lines from before the checkpoint", path.string(), lines_ - lines);
  }
  lines_ = lines;
  file_.emplace(path, detail::File::Mode::Append).truncate(bytes);
}

void MetricsLog::fit_start(const State& state, Control& /*control*/) {
  if (!state.run_dir().empty()) open(state);
}

// A load in the middle of training is a rollback.
void MetricsLog::after_load(const State& state, Control& /*control*/) {
  if (file_) open(state);
}

void MetricsLog::fit_end(const State& /*state*/, Control& /*control*/) {
  if (file_) file_->sync();
}

void MetricsLog::record(const Record& record, const State& /*state*/) {
  if (!file_) return;
  const Timestamp& at = record.timestamp;
  nlohmann::ordered_json line = {{"kind", "train"},   {"epoch", at.epoch}, {"batch", at.batch},
                                 {"sample", at.sample}, {"token", at.token}, {"seconds", at.seconds()}};
  if (record.kind == Record::Kind::Eval) {
    line.update({{"kind", "eval"}, {"evaluator", record.source}, {"count", record.count}});
  } else if (record.kind == Record::Kind::Event) {
    line.update({{"kind", "event"}, {"event", record.source}});
  }
  for (const auto& [key, value] : record.values) line[key] = value;
  file_->write(line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  ++lines_;
}

void MetricsLog::save_state(SavedState& saved) const { saved.values["lines"] = lines_; }

void MetricsLog::load_state(const SavedState& saved) { lines_ = saved.values.at("lines"); }

}  // namespace tactus
