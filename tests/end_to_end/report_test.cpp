#include <format>
#include <fstream>

#include "support/program.h"

namespace tactus::test {
namespace {

nlohmann::json report_of(Strings runs) {
  runs.insert(runs.begin(), {"report", "-o", "pages/report.html"});
  const Outcome outcome = run_tactus(runs);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const std::string page = contents_of("pages/report.html");
  const std::size_t start = page.find('>', page.find("<script id=\"data\"")) + 1;
  return nlohmann::json::parse(page.substr(start, page.find('<', start) - start));
}

Strings marks_in(const nlohmann::json& run) {
  Strings marks;
  for (const nlohmann::json& mark : run["marks"]) {
    marks.push_back(
        std::format("{} {}", mark["kind"].get<std::string>(), mark["batch"].get<int>()));
  }
  return marks;
}

}  // namespace

TEST_CASE_METHOD(Project,
                 "a report has each run's curves, its saves and resumes, and what differs") {
  const std::string hostile = "<script>alert(1)<!-- & RUN_DATA";
  train({"callbacks.checkpoint_saver.keep=1"});
  train({"run.dir=" + hostile});
  train({"run.dir=" + hostile, "run.resume=checkpoint-4", "optimizer.lr=0.5",
         "callbacks.checkpoint_saver.interval=5ba"});
  const nlohmann::json data = report_of({"run/", hostile});

  CHECK(data["runs"][0]["name"] == "run");
  CHECK(data["runs"][1]["name"] == hostile);
  CHECK(marks_in(data["runs"][0]) == Strings{"save 4", "save 8", "save 12"});
  CHECK(marks_in(data["runs"][1]) == Strings{"save 4", "resume 4", "save 5", "save 10", "save 12"});
  CHECK(data["differences"]["optimizer.lr"] == nlohmann::json{"0.01", "0.5"});
  CHECK(data["differences"]["callbacks.checkpoint_saver.keep"] == nlohmann::json{"1", nullptr});
  CHECK_FALSE(data["differences"].contains("run.seed"));

  const nlohmann::json& sections = data["runs"][0]["sections"];
  CHECK_THAT(sections["Training"]["Loss"]["mean"][11].get<double>(),
             WithinRel(metrics_of("run", "train")[11]["loss"].get<double>(), 1e-6));
  CHECK(sections["Training"]["Tokens per second"]["mean"].size() == 12);
  CHECK(sections["Evaluation"]["eval: accuracy"]["batch"] == nlohmann::json{4, 8, 12});
  CHECK(sections["Logged"].contains("grad_norm"));
}

TEST_CASE_METHOD(Workspace, "a long, live run makes a small page that keeps its spikes") {
  fs::create_directory("run");
  std::ofstream file("run/metrics.jsonl");
  for (int batch = 1; batch <= 100'000; ++batch) {
    file
        << std::format(
               R"({{"kind":"train","batch":{0},"sample":{0},"token":{1},"seconds":{0},"loss":{2}}})",
               batch, 7 * batch, batch == 54'321 ? 99 : 2)
        << '\n';
  }
  file << R"({"kind":"train","bat)" << std::flush;
  const nlohmann::json run = report_of({"run"})["runs"][0];
  CHECK(fs::file_size("pages/report.html") < 200'000);
  CHECK(run["last"]["batch"] == 100'000);
  CHECK(std::ranges::count(run["sections"]["Training"]["Loss"]["greatest"].get<std::vector<int>>(),
                           99) == 1);
  CHECK(run["sections"]["Training"]["Tokens per second"]["mean"].back() == 7);
}

TEST_CASE_METHOD(Workspace,
                 "a report refuses what is not a run, and writes over nothing but a page") {
  write("run/metrics.jsonl", "\n{\"kind\": 3}\n\n");
  const auto [arguments, message] = GENERATE(table<Strings, std::string>({
      {{"report", "absent"}, "absent: no such folder"},
      {{"report", "."}, "expected a run folder"},
      {{"report", "run"}, "metrics.jsonl:2: not a line of metrics"},
      {{"report", "run", "-o", "run/metrics.jsonl"}, "is no HTML page"},
  }));
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(names_in(".") == Strings{"run", "stderr.txt", "stdout.txt"});
}

}  // namespace tactus::test
