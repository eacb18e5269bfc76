#include "tactus/callbacks/metrics_log.h"

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"

namespace tactus {
namespace {

constexpr std::string_view kTrainLine = R"({"kind":"train")";

// Without parsing the line, which would slow a resume after a million steps.
std::int64_t batch_of(const std::string& line) {
  constexpr std::string_view kKey = R"("batch":)";
  const std::size_t key = line.find(kKey);
  return key == std::string::npos ? -1
                                  : std::strtoll(line.c_str() + key + kKey.size(), nullptr, 10);
}

}  // namespace

void MetricsLog::open(const State& state) {
  const std::filesystem::path path = state.run_dir() / "metrics.jsonl";
  const std::int64_t now = state.timestamp().batch;
  std::ifstream existing(path);
  std::int64_t bytes = 0;
  std::int64_t lines_of_now = 0;
  // A line that a kill cut short has no newline, and so ends the file.
  for (std::string line; std::getline(existing, line) && !existing.eof();) {
    const std::int64_t batch = batch_of(line);
    const bool follows_step = lines_of_now > 0 || line.starts_with(kTrainLine);
    if (batch > now || (batch == now && (!follows_step || lines_of_now == lines_of_batch_))) break;
    if (batch == now) ++lines_of_now;
    bytes += std::ssize(line) + 1;
  }
  if (bytes > 0 && lines_of_now < lines_of_batch_) {
    log::warning("{} lacks lines from before the checkpoint", path.string());
  }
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
  nlohmann::ordered_json line = {{"kind", "train"},   {"epoch", at.epoch},
                                 {"batch", at.batch}, {"sample", at.sample},
                                 {"token", at.token}, {"seconds", at.seconds()}};
  if (record.kind == Record::Kind::Eval) {
    line.update({{"kind", "eval"}, {"evaluator", record.source}, {"count", record.count}});
  } else if (record.kind == Record::Kind::Event) {
    line.update({{"kind", "event"}, {"event", record.source}});
  }
  for (const auto& [key, value] : record.values) line[key] = value;
  file_->write(line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  lines_of_batch_ = record.kind == Record::Kind::Train ? 1 : lines_of_batch_ + 1;
}

void MetricsLog::save_state(SavedState& saved) const {
  saved.values["lines_of_batch"] = lines_of_batch_;
}

void MetricsLog::load_state(const SavedState& saved) {
  lines_of_batch_ = saved.values.at("lines_of_batch");
}

}  // namespace tactus
