#include "mlflow_sender.h"

#include <format>
#include <fstream>
#include <utility>

#include "core/json.h"
#include "mlflow_limits.h"
#include "mlflow_queue.h"
#include "storage/backoff.h"
#include "tactus/core/log.h"

namespace tactus::detail::mlflow {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using nlohmann::json;

constexpr const char* kSentFile = "sent.json";
constexpr int kAttempts = 3;

// Empty if the line is damaged.
json object_in(const std::string& line) {
  json object = json::parse(line, nullptr, false);
  return object.is_object() ? object : json::object();
}

json object_at(const fs::path& file, std::int64_t start) {
  std::string line;
  std::ifstream lines(file);
  std::getline(lines.seekg(start), line);
  return object_in(line);
}

void add_metrics_of(const json& entry, json& metrics) {
  for (const auto& [key, value] : entry.at("metrics").items()) {
    metrics.push_back({{"key", key},
                       {"value", value},
                       {"timestamp", entry.at("time")},
                       {"step", entry.at("batch")}});
  }
}

}  // namespace

Sender::Sender(Client client, RunIdentity identity, fs::path folder)
    : client_(std::move(client)), identity_(std::move(identity)), folder_(std::move(folder)) {
  client_.cancel_when([this] { return is_cancelled_.load(); });
  thread_ = std::async(std::launch::async, [this] { return keep_sending(); });
}

// The future then waits for the thread.
Sender::~Sender() {
  is_cancelled_ = true;
  request_finish();
}

void Sender::request_finish() {
  const std::scoped_lock lock(mutex_);
  is_finishing_ = true;
  woken_.notify_all();
}

void Sender::finish(std::chrono::nanoseconds timeout) {
  request_finish();
  thread_.wait_for(timeout);
  is_cancelled_ = true;
  if (thread_.get()) return;
  log::warning(
      "MLflow at {} has not got all of this run. The rest waits in {}, and the same command sends "
      "it when it is run again",
      client_.address(), folder_.string());
}

bool Sender::keep_sending() {
  while (!is_finishing_) {
    try_to_send();
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, failures_ > 0 ? Backoff::pause_after(failures_) : 1000ms,
                    [this] { return is_finishing_.load(); });
  }
  for (Backoff backoff({.attempts = kAttempts}); !is_cancelled_;) {
    if (try_to_send() && postponed_.empty()) return true;
    if (is_cancelled_ || !backoff.wait()) break;
  }
  return false;
}

bool Sender::try_to_send() {
  std::string cause;
  try {
    if (!run_) connect();
    send_waiting();
    if (is_finishing_ || std::chrono::steady_clock::now() >= postponed_until_) send_postponed();
    if (std::exchange(failures_, 0) > 0) log::info("MLflow has caught up");
    return true;
  } catch (const json::exception&) {
    cause = "the answer is not that of a tracking server";
  } catch (const std::exception& error) {
    cause = error.what();
  }
  if (failures_++ == 0 && !is_cancelled_) {
    log::warning("cannot log to MLflow at {}: {}. What is logged is kept until it can be sent",
                 client_.address(), cause);
  }
  return false;
}

// Another run than last time, as on another server, gets everything from the start.
void Sender::connect() {
  const json start = object_at(folder_ / kQueueFile, 0);
  const json sent = object_at(folder_ / kSentFile, 0);
  identity_.earlier_run_id = sent.value("run_id", "");
  const RemoteRun& run = run_.emplace(client_, identity_, start.value("time", std::int64_t{0}));
  log::info("The MLflow run is {}", run.url());
  const std::int64_t bytes = sent.value("bytes", std::int64_t{0});
  if (identity_.earlier_run_id != run.id() ||
      std::cmp_greater(bytes, fs::file_size(folder_ / kQueueFile))) {
    return;
  }
  sent_bytes_ = bytes;
  postponed_ = sent.value("postponed", postponed_);
}

void Sender::send_waiting() {
  std::ifstream queue(folder_ / kQueueFile);
  if (!queue.seekg(sent_bytes_)) throw Error((folder_ / kQueueFile).string() + ": cannot read it");
  std::int64_t read_bytes = sent_bytes_;
  json metrics = json::array();
  const auto send_metrics = [&] {
    if (metrics.empty()) return;
    send_entry({{"metrics", std::exchange(metrics, json::array())}});
    note_sent(read_bytes);
  };
  // The last line may be half written.
  for (std::string line; std::getline(queue, line) && !queue.eof();) {
    const json entry = object_in(line);
    const bool has_metrics = entry.contains("metrics");
    if (!has_metrics || metrics.size() + entry["metrics"].size() > kMetricsPerBatch) send_metrics();
    read_bytes += std::ssize(line) + 1;
    if (has_metrics) {
      add_metrics_of(entry, metrics);
    } else {
      if (!send_entry(entry)) postponed_.insert(read_bytes - std::ssize(line) - 1);
      note_sent(read_bytes);
    }
  }
  send_metrics();
}

void Sender::send_postponed() {
  postponed_until_ = std::chrono::steady_clock::now() + 1min;
  for (const std::int64_t start : std::set(postponed_)) {
    if (!send_entry(object_at(folder_ / kQueueFile, start))) continue;
    postponed_.erase(start);
    note_sent(sent_bytes_);
  }
}

bool Sender::send_entry(const json& entry) {
  if (is_cancelled_ || !run_) throw Error("it was cancelled");
  try {
    if (entry.contains("metrics")) {
      run_->log_metrics(entry["metrics"]);
    } else if (entry.contains("params")) {
      run_->log_params(entry["params"]);
    } else if (entry.contains("status")) {
      run_->set_status(entry["status"], entry.at("time"));
    } else if (entry.contains("artifact")) {
      send_artifact(*run_, entry);
    } else {
      warn_once((folder_ / kQueueFile).string() + ": a damaged line is left out");
    }
  } catch (const RequestError& error) {
    if (!error.is_of_bad_value()) {
      // A file that a working server fails on must not hold up the metrics behind it.
      if (!entry.contains("artifact")) throw;
      run_->ping();
      warn_once(std::format("MLflow has not taken a file yet: {}", error.what()));
      return false;
    }
    warn_once(std::format("MLflow refused {}: {}", entry.value("artifact", "part of the run"),
                          error.what()));
  } catch (const InputError& error) {
    warn_once(std::format("a logged file is not sent to MLflow: {}", error.what()));
  }
  return true;
}

void Sender::send_artifact(RemoteRun& run, const json& entry) {
  const std::string path = entry["artifact"];
  if (!run.takes_artifacts()) {
    warn_once(
        "MLflow gets no files, texts or tables, because the experiment keeps them where the server "
        "does not serve them; see its option --serve-artifacts");
  } else if (entry.contains("text")) {
    run.log_text(path, entry["text"]);
  } else if (entry.contains("table")) {
    run.log_table(path, entry["table"]);
  } else if (entry.contains("copy")) {
    const fs::path copy = folder_ / fs::path(entry["copy"].get<std::string>()).filename();
    run.log_file(path, copy);
    fs::remove(copy);
  } else {
    run.log_file(path, entry.at("file").get<std::string>());
  }
}

void Sender::note_sent(std::int64_t bytes) {
  sent_bytes_ = bytes;
  if (!run_) return;
  write_file_atomically(
      folder_ / kSentFile,
      json_line({{"run_id", run_->id()}, {"bytes", bytes}, {"postponed", postponed_}}) + '\n');
}

void Sender::warn_once(const std::string& message) {
  if (std::exchange(last_warning_, message) != message) log::warning("{}", message);
}

}  // namespace tactus::detail::mlflow
