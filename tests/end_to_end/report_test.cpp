#include <csignal>
#include <cstdlib>
#include <format>
#include <fstream>
#include <sstream>

#include "support/program.h"

namespace tactus::test {
namespace {

nlohmann::json data_in_page() {
  const std::string page = contents_of("pages/report.html");
  const std::size_t start = page.find('>', page.find("<script id=\"data\"")) + 1;
  return nlohmann::json::parse(page.substr(start, page.find('<', start) - start));
}

nlohmann::json report_of(Strings runs) {
  runs.insert(runs.begin(), {"report", "-o", "pages/report.html"});
  const Outcome outcome = run_tactus(runs);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return data_in_page();
}

Strings marks_in(const nlohmann::json& run) {
  Strings marks;
  for (const nlohmann::json& mark : run["marks"]) {
    marks.push_back(
        std::format("{} {}", mark["kind"].get<std::string>(), mark["batch"].get<int>()));
  }
  return marks;
}

constexpr const char* kMarkup = "<img src=x><a href='x'><b>%{x}&amp;";

// A PNG of a black pixel and a white one.
constexpr std::string_view kTwoDots(
    "\x89\x50\x4e\x47\x0d\x0a\x1a\x0a\x00\x00\x00\x0d\x49\x48\x44\x52\x00\x00\x00\x02\x00\x00\x00"
    "\x01\x08\x00\x00\x00\x00\xd1\x49\x20\x56\x00\x00\x00\x0b\x49\x44\x41\x54\x78\x9c\x63\x60\xf8"
    "\x0f\x00\x01\x02\x01\x00\x42\xbe\xbc\x68\x00\x00\x00\x00\x49\x45\x4e\x44\xae\x42\x60\x82",
    68);

// Three steps, each with the loss `first_loss` - batch, and an evaluation before and after each.
void write_scored_run(const fs::path& run, const std::string& recipe, double first_loss,
                      const std::vector<nlohmann::json>& scores) {
  std::string lines;
  for (int batch = 0; batch <= 3; ++batch) {
    nlohmann::json line = {{"batch", batch}, {"sample", batch}, {"token", 0}, {"seconds", batch}};
    nlohmann::json step = line;
    step.update({{"kind", "train"}, {"loss", first_loss - batch}});
    if (batch > 0) lines += step.dump() + "\n";
    line.update({{"kind", "eval"}, {"evaluator", "dev"}, {"count", 9}});
    for (const char* metric : {"loss", "mse", "f1/error", "custom"}) {
      line[metric] = scores.at(batch);
    }
    line["matrix"] = {{"columns", Strings{kMarkup}},
                      {"rows", std::vector<Strings>{Strings{kMarkup + std::to_string(batch)}}}};
    line["picture"] = {{"image", "logged_images/dots.png"}, {"width", 2}, {"height", 1}};
    line["spread"] = {{"edges", {0, 0.5, 1}}, {"counts", {batch, 6}}, {"not_finite", 1}};
    lines += line.dump() + "\n";
  }
  write(run / "logged_images/dots.png", std::string(kTwoDots));
  write(run / "metrics.jsonl", lines);
  write(run / "recipe.toml", recipe);
}

// Best and last.
nlohmann::json score_in(const nlohmann::json& run, const std::string& metric) {
  for (const nlohmann::json& score : run["scores"]) {
    if (score["metric"] == metric) return {score["best"]["value"], score["last"]["value"]};
  }
  return {};
}

// They let the page print, and keep Firefox's own services off the network.
constexpr const char* kFirefoxSettings = R"(
user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
)";

// conda-forge's Firefox does not find the libraries of its own environment.
constexpr const char* kOpenInFirefox = R"sh(
browser=$(command -v "${TACTUS_BROWSER:-firefox}") || exit
exec env -i PATH="$PATH" HOME="$PWD" LD_LIBRARY_PATH="${browser%/*}/../lib" timeout 120 "$browser" \
  --headless --offline --no-remote --profile profile "$@" >browser.out 2>browser.log
)sh";

// With a browser named, whatever keeps its test from running is a failure.
void skip_unless_browser_is_named(const char* reason) {
  const char* const named = std::getenv("TACTUS_BROWSER");
  if (named == nullptr || *named == '\0') SKIP(reason);
  FAIL("TACTUS_BROWSER is " << named << ", but the test " << reason);
}

// Adds a script to the page, and gives the arguments with which /bin/sh opens that in Firefox.
Strings opening_with_probe(const char* probe) {
  const std::string page = contents_of("pages/report.html");
  if (page.find("Plotly, Inc.") == std::string::npos) {
    skip_unless_browser_is_named("needs plotly.js");
  }
  const std::string script = contents_of(source_folder() / "tests/end_to_end" / probe);
  write("pages/report.html", page + "<script>" + script + "</script>");
  write("profile/user.js", kFirefoxSettings);
  return {"-c", kOpenInFirefox, "sh", "file://" + fs::absolute("pages/report.html").string()};
}

// What the probe saw, once the browser has ended.
nlohmann::json seen_in(Program& browser) {
  const int status = browser.finish().status;
  if (!fs::exists("browser.out")) skip_unless_browser_is_named("needs a Firefox that can be found");

  const std::string out = contents_of("browser.out");
  INFO("status " << status << "\n" << out << contents_of("browser.log"));
  const std::string mark = "seen: ";
  REQUIRE(out.find(mark) != std::string::npos);
  nlohmann::json seen;
  std::istringstream(out.substr(out.find(mark) + mark.size())) >> seen;
  return seen;
}

nlohmann::json seen_in_browser() {
  Strings arguments = opening_with_probe("report_probe.js");
  // The screenshot makes it end once the page has loaded.
  arguments.insert(arguments.end() - 1, {"--screenshot", fs::absolute("page.png")});
  Program browser(arguments, "/bin/sh");
  return seen_in(browser);
}

constexpr const char* kFourthStep =
    R"({"kind":"train","batch":4,"sample":4,"token":0,"seconds":4,"loss":1})"
    "\n";

void append_metrics(const fs::path& run, std::string_view text) {
  std::ofstream(run / "metrics.jsonl", std::ios::app) << text;
}

}  // namespace

TEST_CASE_METHOD(Workspace,
                 "a report finds the runs under a folder, and their best and last scores") {
  write_scored_run("all/a", "", 9, {0, 3, 1, 2});
  write_scored_run("all/group/b", "[[callbacks]]\nbest_metric = 'custom'\nbest_mode = 'min'", 9,
                   {9, 5, 4, nullptr});
  write("all/notes/readme.txt", "");
  fs::create_directory_symlink("..", "all/group/loop");
  const nlohmann::json runs = report_of({"all", "all/a"})["runs"];

  REQUIRE(runs.size() == 2);
  CHECK(runs[0]["name"] == "a");
  CHECK(runs[1]["name"] == "group/b");
  CHECK(score_in(runs[0], "mse") == nlohmann::json{1, 2});
  CHECK(score_in(runs[0], "f1/error") == nlohmann::json{3, 2});
  CHECK(score_in(runs[0], "custom") == nlohmann::json{3, 2});
  CHECK(score_in(runs[0], "train_loss") == nlohmann::json{7, 7});
  CHECK(score_in(runs[1], "custom") == nlohmann::json{4, nullptr});
  CHECK(runs[0]["sections"]["Evaluation"]["dev: mse"]["mean"] == nlohmann::json{0, 3, 1, 2});
}

TEST_CASE_METHOD(Workspace, "a report keeps a bounded number of logged texts, and the last") {
  std::string lines;
  for (int batch = 1; batch <= 1001; ++batch) {
    const std::string text = batch == 1 ? std::string(60'000, 'x') : std::to_string(batch);
    const nlohmann::json line = {{"kind", "event"},
                                 {"batch", batch},
                                 {"token", 0},
                                 {"seconds", 0},
                                 {"note", {{"text", text}}}};
    lines += line.dump() + "\n";
  }
  write("run/metrics.jsonl", lines);
  const nlohmann::json notes = report_of({"run"})["runs"][0]["attachments"]["note"];
  CHECK(notes.size() == 17);
  CHECK(notes[0]["is_cut"] == true);
  CHECK(notes[1] == nlohmann::json{{"batch", 65}, {"text", "65"}, {"is_cut", false}});
  CHECK(notes.back()["text"] == "1001");
}

TEST_CASE_METHOD(Workspace, "a report holds only its run's own images, and the newest that fit") {
  write("run/logged_images/large.png", std::string(5 << 20, 'x'));
  write("run/notes.png", "mine");
  std::string lines;
  for (const char* const file :
       {"logged_images/large.png", "logged_images/large.png", "notes.png"}) {
    const nlohmann::json line = {{"kind", "event"},
                                 {"batch", lines.size()},
                                 {"token", 0},
                                 {"seconds", 0},
                                 {"key", {{"image", file}, {"width", 1}}}};
    lines += line.dump() + "\n";
  }
  write("run/metrics.jsonl", lines);
  const nlohmann::json images = report_of({"run"})["runs"][0]["attachments"]["key"];
  REQUIRE(images.size() == 3);
  CHECK_FALSE(images[0].contains("png"));
  CHECK(images[1].value("png", "").substr(0, 4) == "eHh4");
  CHECK_FALSE(images[2].contains("png"));
}

TEST_CASE_METHOD(Workspace, "in a browser a report sorts, smooths, and keeps users' text as text") {
  write_scored_run(fs::path("all") / kMarkup, "optimizer.lr = 1e-5", 9, {9, 8, 7, 6});
  write_scored_run("all/b", "optimizer.lr = 0.001", 5, {9, 3, 2, 4});
  report_of({"all"});
  const nlohmann::json seen = seen_in_browser();

  CHECK(seen["ranked"] == Strings{"b", kMarkup});
  CHECK(seen["by_rate"] == Strings{kMarkup, "b"});
  CHECK(seen["raw"] == nlohmann::json{{8, 7, 6}, {4, 3, 2}});
  CHECK_THAT(seen["smoothed"][1][1].get<double>(), WithinRel(((0.5 * 4) + 3) / 1.5));
  CHECK(seen["shown"] == 1);
  CHECK(seen["latest"][0] == kMarkup + std::string("3"));
  CHECK(seen["earliest"][0] == kMarkup + std::string("0"));
  CHECK(seen["hover"] == kMarkup + std::string("8 at batch 1"));
  CHECK(seen["markup"] == 0);
  CHECK(seen["pictures"] == nlohmann::json{2, 2});
  CHECK(seen["bars"] == Strings{"0 to 0.5: 3, 50%", "0.5 to 1: 6, 100%"});
}

TEST_CASE_METHOD(Workspace, "a watched report waits for its run, and is final after Ctrl-C") {
  Program watch({"report", "--watch", "runs/a", "-o", "pages/report.html"});
  REQUIRE(watch.wait_until([] { return fs::exists("pages/report.html"); }));
  CHECK(data_in_page()["runs"].empty());
  CHECK_THAT(contents_of("pages/report.html"), ContainsSubstring(R"(data-kind="live")"));

  const std::string_view line = kFourthStep;
  write_scored_run("staged", "", 9, {0, 3, 1, 2});
  append_metrics("staged", line.substr(0, 20));
  fs::create_directory("runs");
  fs::rename("staged", "runs/a");
  REQUIRE(watch.wait_until([] { return !data_in_page()["runs"].empty(); }));
  CHECK(data_in_page()["runs"][0]["last"]["batch"] == 3);

  append_metrics("runs/a", line.substr(20));
  watch.send(SIGINT);
  const Outcome outcome = watch.finish();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, !ContainsSubstring("metrics"));
  CHECK(data_in_page()["runs"][0]["last"]["batch"] == 4);
  CHECK(contents_of("pages/report.html").find(R"(data-kind="final")") != std::string::npos);
  CHECK(names_in("pages") == Strings{"report.html"});
}

TEST_CASE_METHOD(Workspace, "a watched report keeps its runs when their folder goes") {
  write_scored_run("runs/a", "", 9, {0, 3, 1, 2});
  Program watch({"report", "--watch", "runs", "-o", "pages/report.html"});
  REQUIRE(watch.wait_until([] { return fs::exists("pages/report.html"); }));
  fs::rename("runs", "moved");
  watch.send(SIGINT);
  CHECK_THAT(watch.finish().err, ContainsSubstring("the runs are gone; the page stays as it was"));
  CHECK(data_in_page()["runs"].size() == 1);
}

TEST_CASE_METHOD(Workspace, "in a browser a watched report grows, and keeps the reader's choices") {
  write_scored_run("all/a", "", 9, {0, 3, 1, 2});
  write_scored_run("all/b", "", 5, {0, -1, 1, 2});
  Program watch({"report", "--watch", "all", "-o", "pages/report.html"});
  REQUIRE(watch.wait_until([] { return fs::exists("pages/report.html"); }));
  Program browser(opening_with_probe("report_watch_probe.js"), "/bin/sh");
  const auto wait_for = [&](const char* word) {
    browser.wait_until([&] {
      return fs::exists("browser.out") &&
             contents_of("browser.out").find(word) != std::string::npos;
    });
  };
  wait_for("chosen");
  append_metrics("all/a", kFourthStep);
  wait_for("grown");
  watch.send(SIGINT);
  wait_for("seen: ");
  browser.send(SIGTERM);

  const nlohmann::json seen = seen_in(browser);
  CHECK(seen["curves"] == nlohmann::json::parse("[[8, 7, 6, 1]]"));
  CHECK(seen["keeps_zoom"] == true);
  CHECK(seen["names"] == Strings{"a", "b"});
  CHECK(seen["is_open"] == false);
  CHECK(seen["batch"] == "batch 1");
  CHECK(seen["frames"] == 0);
}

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
  CHECK(data["differences"]["callbacks.checkpoint_saver.keep"] ==
        nlohmann::json::array({"1", "\"all\""}));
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
  CHECK(run.dump().size() < 200'000);
  CHECK(run["last"]["batch"] == 100'000);
  CHECK(std::ranges::count(run["sections"]["Training"]["Loss"]["greatest"].get<std::vector<int>>(),
                           99) == 1);
  CHECK(run["sections"]["Training"]["Tokens per second"]["mean"].back() == 7);
}

TEST_CASE_METHOD(Workspace,
                 "a report refuses what is not a run, and writes over nothing but a page") {
  write("run/metrics.jsonl", "\n{\"kind\": 3}\n\n");
  fs::create_directory("run/empty");
  const auto [arguments, message] = GENERATE(table<Strings, std::string>({
      {{"report", "absent"}, "absent: no such folder"},
      {{"report", "run/empty"}, "expected a run folder"},
      {{"report", "run"}, "metrics.jsonl:2: not a line of metrics"},
      {{"report", "run", "-o", "run/metrics.jsonl"}, "is no HTML page"},
  }));
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(names_in(".") == Strings{"run", "stderr.txt", "stdout.txt"});
}

}  // namespace tactus::test
