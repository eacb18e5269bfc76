#include "mlflow_run.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "mlflow_limits.h"
#include "tactus/core/log.h"
#include "tactus/core/version.h"

namespace tactus::detail::mlflow {
namespace {

using nlohmann::json;

constexpr const char* kIdTag = "tactus.run_id";
constexpr const char* kVersionTag = "tactus.version";
// MLflow's pages and load_table() know a table by its entry here.
constexpr const char* kTablesTag = "mlflow.loggedArtifacts";

json as_list(const std::map<std::string, std::string>& pairs) {
  json list = json::array();
  for (const auto& [key, value] : pairs) list.push_back({{"key", key}, {"value", value}});
  return list;
}

std::map<std::string, std::string> pairs_in(const json& run, const char* kind) {
  std::map<std::string, std::string> pairs;
  for (const json& pair : run.value("data", json::object()).value(kind, json::array())) {
    pairs[pair.at("key")] = pair.value("value", "");
  }
  return pairs;
}

std::string experiment_of(const Client& client, const RunIdentity& identity) {
  const std::string& name = identity.experiment_name;
  if (name.empty()) return identity.experiment_id;
  try {
    return client.get("experiments/get-by-name", "experiment_name", name)
        .at("experiment")
        .at("experiment_id");
  } catch (const RequestError& error) {
    if (error.status() != 404) throw;
  }
  return client.post("experiments/create", {{"name", name}}).at("experiment_id");
}

// The first releases did not tag a run that they were given with their run's id.
bool is_taken_by_another(const json& run, const RunIdentity& identity) {
  const std::map<std::string, std::string> tags = pairs_in(run, "tags");
  if (tags.contains(kIdTag)) return tags.at(kIdTag) != identity.tactus_id;
  return tags.contains(kVersionTag) && identity.earlier_run_id != identity.run_id;
}

// Searching also finds a run whose creation was never answered.
json find_or_create(const Client& client, const RunIdentity& identity, std::int64_t start_time) {
  std::string experiment;
  if (identity.run_id.empty()) {
    experiment = experiment_of(client, identity);
  } else {
    json given = client.get("runs/get", "run_id", identity.run_id).at("run");
    if (!is_taken_by_another(given, identity)) return given;
    log::info("MLFLOW_RUN_ID is another run's, so this one has an MLflow run of its own");
    experiment = identity.experiment_name.empty()
                     ? given.at("info").at("experiment_id").get<std::string>()
                     : experiment_of(client, identity);
  }
  const json found = client.post(
      "runs/search", {{"experiment_ids", json::array({experiment})},
                      {"filter", std::format("tags.`{}` = '{}'", kIdTag, identity.tactus_id)},
                      {"max_results", 1}});
  if (!found.value("runs", json::array()).empty()) return found["runs"][0];
  return client
      .post("runs/create", {{"experiment_id", experiment},
                            {"run_name", identity.name},
                            {"start_time", start_time},
                            {"tags", as_list({{kIdTag, identity.tactus_id}})}})
      .at("run");
}

}  // namespace

RemoteRun::RemoteRun(const Client& client, const RunIdentity& identity, std::int64_t start_time)
    : client_(client) {
  const json run = find_or_create(client, identity, start_time);
  const json& info = run.at("info");
  id_ = info.at("run_id");
  experiment_id_ = info.at("experiment_id");
  artifact_url_ = client.artifact_url(info.value("artifact_uri", ""));
  params_ = pairs_in(run, "params");
  tags_ = pairs_in(run, "tags");
  Pairs tags = identity.tags;
  tags.insert({{kIdTag, identity.tactus_id}, {kVersionTag, std::string(version())}});
  set_tags(tags);
}

std::string RemoteRun::url() const {
  return std::format("{}/#/experiments/{}/runs/{}", client_.address(), experiment_id_, id_);
}

void RemoteRun::log_batches(const char* kind, const json& items, std::size_t most) {
  // The rest of a request is far smaller than this margin.
  constexpr std::size_t kMostBytes = kBytesPerBatch - 10'000;
  for (auto next = items.begin(); next != items.end();) {
    json batch = json::array();
    for (std::size_t bytes = 0; next != items.end() && batch.size() < most; ++next) {
      bytes += json_line(*next).size() + 1;
      if (bytes > kMostBytes && !batch.empty()) break;
      batch.push_back(*next);
    }
    log_good_values(kind, batch);
  }
}

// The server refuses a whole batch for one bad value, so that is looked for by halving.
void RemoteRun::log_good_values(const char* kind, const json& batch) {
  try {
    client_.post("runs/log-batch", {{"run_id", id_}, {kind, batch}});
    return;
  } catch (const RequestError& error) {
    if (!error.is_of_bad_value()) throw;
    if (batch.size() == 1) {
      const std::string key = batch[0].at("key");
      if (refused_.insert(key).second) {
        log::warning("MLflow refused a value of {}: {}", key, error.what());
      }
      return;
    }
  }
  const auto middle = batch.begin() + (std::ssize(batch) / 2);
  log_good_values(kind, json::array_t(batch.begin(), middle));
  log_good_values(kind, json::array_t(middle, batch.end()));
}

void RemoteRun::log_metrics(const json& metrics) {
  log_batches("metrics", metrics, kMetricsPerBatch);
}

void RemoteRun::set_tags(const Pairs& tags) {
  log_batches("tags", as_list(tags), kParamsPerBatch);
  for (const auto& [key, value] : tags) tags_[key] = value;
}

void RemoteRun::log_params(const json& params) {
  Pairs added;
  Pairs changed;
  for (const auto& [key, value] : params.get<Pairs>()) {
    const std::string tag = valid_name("changed." + key);
    if (!params_.contains(key)) {
      added[key] = value;
    } else if (params_[key] != value || tags_.contains(tag)) {
      changed[tag] = value;
    }
  }
  log_batches("params", as_list(added), kParamsPerBatch);
  params_.merge(added);
  set_tags(changed);
}

void RemoteRun::set_status(const std::string& status, std::int64_t time) const {
  json update = {{"run_id", id_}, {"status", status}};
  if (status != "RUNNING") update["end_time"] = time;
  client_.post("runs/update", update);
}

void RemoteRun::log_text(const std::string& path, const std::string& text) const {
  client_.put_text(artifact_url_, path, text);
}

void RemoteRun::log_table(const std::string& path, const json& table) {
  log_text(path, json_line(table));
  json tables = json::parse(tags_[kTablesTag], nullptr, false);
  if (!tables.is_array()) tables = json::array();
  const json entry = {{"path", path}, {"type", "table"}};
  if (std::ranges::count(tables.get_ref<json::array_t&>(), entry) > 0) return;
  tables.push_back(entry);
  while (json_line(tables).size() > kLongestValue) tables.erase(0);
  set_tags({{kTablesTag, json_line(tables)}});
}

void RemoteRun::log_file(const std::string& path, const std::filesystem::path& file) const {
  client_.put_file(artifact_url_, path, file);
}

}  // namespace tactus::detail::mlflow
