// Against a stand-in that can fail and hang. check_mlflow.py uses a real server.
#include <atomic>
#include <chrono>
#include <csignal>
#include <format>
#include <set>

#include "support/http_server.h"
#include "support/jobs.h"
#include "support/libraries.h"

namespace tactus::test {
namespace {

struct Tracked : Project {
  Tracked() {
    needs_curl();
    set("NO_PROXY", "127.0.0.1");
    set("MLFLOW_TRACKING_URI", server.url());
  }
  Tracked(const Tracked&) = delete;
  Tracked& operator=(const Tracked&) = delete;
  ~Tracked() {
    release();
    for (const std::string& name : variables) unsetenv(name.c_str());
  }

  void set(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
    if (name.starts_with("MLFLOW")) variables.push_back(name);
  }

  void release() {
    hangs = false;
    hangs.notify_all();
  }

  HttpServer::Response answer(const HttpServer::Request& request) {
    hangs.wait(true);
    if (outages-- > 0) {
      const auto sent = request.headers.find("authorization");
      const nlohmann::json echo = {{"message", sent != request.headers.end() ? sent->second : ""}};
      return {503, {}, echo.dump()};
    }
    if (request.method == "PUT") return {artifact_status.load(), {}, "{}"};
    if (const auto response = special ? special(request) : std::nullopt) return *response;
    const std::string run = R"({"info": {"run_id": "r", "experiment_id": "0",
                                         "artifact_uri": "mlflow-artifacts:/0/r/artifacts"}})";
    if (request.path.ends_with("runs/create")) {
      has_run = true;
      return {.body = std::format(R"({{"run": {}}})", run)};
    }
    if (request.path.ends_with("runs/search") && has_run) {
      return {.body = std::format(R"({{"runs": [{}]}})", run)};
    }
    return {.body = "{}"};
  }

  std::vector<nlohmann::json> bodies_sent_to(const std::string& endpoint) const {
    std::vector<nlohmann::json> bodies;
    for (const HttpServer::Request& request : server.requests()) {
      if (request.path.ends_with(endpoint)) bodies.push_back(nlohmann::json::parse(request.body));
    }
    return bodies;
  }

  void check_has_each_loss_once() const {
    std::vector<std::pair<int, double>> sent;
    for (const nlohmann::json& body : bodies_sent_to("runs/log-batch")) {
      for (const nlohmann::json& metric : body.value("metrics", nlohmann::json::array())) {
        if (metric["key"] == "train/loss") sent.emplace_back(metric["step"], metric["value"]);
      }
    }
    std::vector<std::pair<int, double>> trained;
    for (const nlohmann::json& line : metrics_of("run", "train")) {
      trained.emplace_back(line["batch"], line["loss"]);
    }
    CHECK(sent == trained);
    REQUIRE_FALSE(bodies_sent_to("runs/update").empty());
    CHECK(bodies_sent_to("runs/update").back()["status"] == "FINISHED");
  }

  /// It may answer in the usual answer's place.
  std::function<std::optional<HttpServer::Response>(const HttpServer::Request&)> special;
  Strings variables;
  std::atomic<bool> hangs = false;
  std::atomic<bool> has_run = false;
  std::atomic<int> outages = 0;
  std::atomic<int> artifact_status = 200;
  HttpServer server{[this](const HttpServer::Request& request) { return answer(request); }};
};

Strings with_mlflow(const Strings& assignments = {}) {
  return Strings{"callbacks.mlflow={}"} + assignments;
}

}  // namespace

TEST_CASE_METHOD(Tracked, "MLflow gets batches within its limits, from one process") {
  train_on(2,
           with_mlflow({"callbacks.optimizer_monitor.interval=1ba",
                        "callbacks.activation_monitor.interval=1ba", "train.max_duration=60ba",
                        "train.eval_interval=1dur", "callbacks.checkpoint_saver.interval=1dur"}));
  check_has_each_loss_once();
  CHECK(bodies_sent_to("runs/create").size() == 1);
  std::size_t metrics = 0;
  std::size_t params = 0;
  for (nlohmann::json& body : bodies_sent_to("runs/log-batch")) {
    CHECK(body["metrics"].size() <= 1000);
    CHECK(body["params"].size() <= 100);
    metrics += body["metrics"].size();
    params += body["params"].size();
  }
  CHECK(metrics > 1000);
  CHECK(params > 100);
  CHECK(bodies_sent_to("runs/log-batch").size() < 30);
}

TEST_CASE_METHOD(Tracked, "training ends without a server that hangs or fails, and loses nothing") {
  hangs = GENERATE(true, false);
  outages = 1000;
  const auto start = std::chrono::steady_clock::now();
  const Strings assignments = with_mlflow({"callbacks.mlflow.flush_timeout=0.5s"});
  CHECK_THAT(train(assignments).err, ContainsSubstring("has not got all of this run"));
  // A request would wait for two minutes.
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::minutes(1));
  CHECK(metrics_of("run", "train").size() == 12);

  release();
  outages = 0;
  CHECK(run_tactus({"check", "run"}).status == 0);
  CHECK_FALSE(has_run);
  train(with_mlflow());
  check_has_each_loss_once();
}

TEST_CASE_METHOD(Tracked, "steps that a resume repeats go to MLflow once") {
  const auto run_with = [](const Strings& assignments) {
    return Program(train_arguments(with_mlflow(assignments)), "sabotaged").finish().status;
  };
  CHECK(run_with({"algorithms.saboteur={rank=0, batch=7}"}) == 1);
  CHECK(bodies_sent_to("runs/update").back()["status"] == "FAILED");
  CHECK(run_with({"algorithms.saboteur={rank=0, batch=8, harm='terminate'}",
                  "run.allow_changes=true"}) == 128 + SIGTERM);
  // By the same program, since another may round a repeated step differently.
  CHECK(run_with({}) == 0);
  CHECK(bodies_sent_to("runs/create").size() == 1);
  check_has_each_loss_once();
}

TEST_CASE_METHOD(Tracked, "a file that MLflow keeps failing on does not hold up the metrics") {
  artifact_status = 500;
  CHECK_THAT(train(with_mlflow()).err, ContainsSubstring("has not got all of this run"));
  check_has_each_loss_once();

  artifact_status = 200;
  CHECK_THAT(train(with_mlflow()).err, !ContainsSubstring("has not got all of this run"));
  CHECK(server.requests().back().path.ends_with("artifacts/recipe.toml"));
}

TEST_CASE_METHOD(Tracked, "of what MLflow answers 400 to, only a bad value is dropped") {
  const auto error = [](const char* code, const char* message) {
    return HttpServer::Response{
        400, {}, nlohmann::json{{"error_code", code}, {"message", message}}.dump()};
  };
  std::vector<HttpServer::Response> passing = {
      error("BAD_REQUEST", "QueuePool limit reached"),
      error("INVALID_PARAMETER_VALUE", "The run r must be in the 'active' state.")};
  std::multiset<int> taken;
  special = [&](const HttpServer::Request& request) -> std::optional<HttpServer::Response> {
    if (request.body.find(R"("metrics":)") == std::string::npos) return {};
    if (!passing.empty()) {
      HttpServer::Response response = passing.back();
      passing.pop_back();
      return response;
    }
    std::multiset<int> steps;
    const nlohmann::json body = nlohmann::json::parse(request.body);
    for (const nlohmann::json& metric : body["metrics"]) {
      if (metric["key"] == "train/loss") steps.insert(metric["step"].get<int>());
    }
    if (steps.contains(2)) return error("INVALID_PARAMETER_VALUE", "no good");
    taken.merge(steps);
    return {};
  };
  CHECK_THAT(train(with_mlflow({"train.max_duration=4ba"})).err,
             ContainsSubstring("MLflow refused a value of train/loss"));
  CHECK(taken == std::multiset{1, 3, 4});
}

TEST_CASE_METHOD(Tracked, "MLFLOW_RUN_ID serves one run, and MLFLOW_WORKSPACE every request") {
  set("MLFLOW_RUN_ID", "given");
  set("MLFLOW_WORKSPACE", " team-a ");
  nlohmann::json given = {{"info", {{"run_id", "given"}, {"experiment_id", "7"}}},
                          {"data", {{"tags", nlohmann::json::array()}}}};
  std::map<std::string, int> losses;
  special = [&](const HttpServer::Request& request) -> std::optional<HttpServer::Response> {
    if (request.path.ends_with("run_id=given")) {
      return HttpServer::Response{.body = nlohmann::json{{"run", given}}.dump()};
    }
    if (!request.path.ends_with("log-batch")) return {};
    nlohmann::json body = nlohmann::json::parse(request.body);
    for (const nlohmann::json& tag : body["tags"]) {
      if (body["run_id"] == "given") given["data"]["tags"].push_back(tag);
    }
    for (const nlohmann::json& metric : body["metrics"]) {
      if (metric["key"] == "train/loss") ++losses[body["run_id"]];
    }
    return {};
  };
  train(with_mlflow({"train.max_duration=1ba"}));
  train(with_mlflow({"train.max_duration=2ba", "run.dir=second"}));
  train(with_mlflow({"train.max_duration=3ba"}));
  CHECK(losses == std::map<std::string, int>{{"given", 3}, {"r", 2}});
  CHECK(bodies_sent_to("runs/create").at(0)["experiment_id"] == "7");
  for (HttpServer::Request& request : server.requests()) {
    CHECK(request.headers["x-mlflow-workspace"] == "team-a");
  }
}

TEST_CASE_METHOD(Tracked, "MLflow's credentials reach the server and nothing else") {
  using Variables = std::map<std::string, std::string>;
  const std::string host = server.url().substr(std::string_view("http://").size());
  const auto [given, header] = GENERATE(table<Variables, std::string>({
      {{{"MLFLOW_TRACKING_TOKEN", "hunter2"}}, "Bearer hunter2"},
      {{{"MLFLOW_TRACKING_USERNAME", "me"}, {"MLFLOW_TRACKING_PASSWORD", "hunter2"}},
       "Basic bWU6aHVudGVyMg=="},
      {{{"MLFLOW_TRACKING_URI", "http://me:hunter%32@"}}, "Basic bWU6aHVudGVyMg=="},
  }));
  for (const auto& [name, value] : given) set(name, value.ends_with('@') ? value + host : value);
  outages = 1;
  const Outcome outcome = train(with_mlflow({"train.max_duration=1ba"}));

  CHECK_THAT(outcome.err, ContainsSubstring("HTTP status 503"));
  check_has_each_loss_once();
  for (const HttpServer::Request& request : server.requests()) {
    CHECK(request.headers.at("authorization") == header);
    CHECK(request.body.find("hunter") == std::string::npos);
  }
  for (const auto& [file, contents] : tree_of(".")) {
    CAPTURE(file);
    CHECK(contents.find("hunter") == std::string::npos);
    CHECK(contents.find("bWU6aHVudGVyMg") == std::string::npos);
  }
}

TEST_CASE_METHOD(Tracked, "a bad address for MLflow is refused without being shown") {
  const auto [uri, key, message] = GENERATE(table<std::string, std::string, std::string>({
      {"", "interval=1ba", "it needs the key tracking_uri, or MLFLOW_TRACKING_URI"},
      {"postgresql://me:hunter2@127.0.0.1/db", "interval=1ba", "expected the address of a"},
      {"http://me:hunter/2@127.0.0.1", "interval=1ba", "expected the address of a"},
      {"", "tracking_uri=http://me:hunter2@127.0.0.1", "it cannot hold credentials"},
  }));
  set("MLFLOW_TRACKING_URI", uri);
  const Outcome outcome = run_tactus({"check", "recipe.toml", "--set", "callbacks.mlflow." + key});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message) && !ContainsSubstring("hunter"));
}

}  // namespace tactus::test
