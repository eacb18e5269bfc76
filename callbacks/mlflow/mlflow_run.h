#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "mlflow_client.h"

namespace tactus::detail::mlflow {

/// How to find a run on a server, or else to create it.
struct RunIdentity {
  /// The id in run.json, which the MLflow run has as a tag.
  std::string tactus_id;
  /// MLflow's own id, if the user has given one. It serves the first run that logs to it.
  std::string run_id;
  /// That of the run which this folder has logged to before, if any.
  std::string earlier_run_id;
  std::string name;
  /// The name goes before the id.
  std::string experiment_name;
  std::string experiment_id;
  std::map<std::string, std::string> tags;
};

/// One run on a tracking server. Each call waits for the server, and may be repeated after a
/// RequestError without logging anything twice.
class RemoteRun {
 public:
  RemoteRun(const Client& client, const RunIdentity& identity, std::int64_t start_time);

  const std::string& id() const { return id_; }
  /// Its page in a browser.
  std::string url() const;
  bool takes_artifacts() const { return !artifact_url_.empty(); }

  /// Throws unless the server answers.
  void ping() const { client_.get("runs/get", "run_id", id_); }
  /// A list of {key, value, timestamp, step}, of any length.
  void log_metrics(const nlohmann::json& metrics);
  /// MLflow never changes a parameter, so another value becomes the tag "changed.KEY".
  void log_params(const nlohmann::json& params);
  void set_status(const std::string& status, std::int64_t time) const;
  void log_text(const std::string& path, const std::string& text) const;
  void log_table(const std::string& path, const nlohmann::json& table);
  void log_file(const std::string& path, const std::filesystem::path& file) const;

 private:
  using Pairs = std::map<std::string, std::string>;

  void log_batches(const char* kind, const nlohmann::json& items, std::size_t most);
  void log_good_values(const char* kind, const nlohmann::json& batch);
  void set_tags(const Pairs& tags);

  const Client& client_;
  std::string id_;
  std::string experiment_id_;
  std::string artifact_url_;
  /// As the server has them.
  Pairs params_;
  Pairs tags_;
  /// The keys of which the server has refused a value.
  std::set<std::string> refused_;
};

}  // namespace tactus::detail::mlflow
