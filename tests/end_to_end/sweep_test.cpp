#include <cmath>
#include <csignal>
#include <format>
#include <set>
#include <sstream>

#include "core/strings.h"
#include "support/jobs.h"
#include "tactus/core/files.h"

namespace tactus::test {
namespace {

Strings sweep_arguments(const Strings& flags) {
  return Strings{"sweep", "recipe.toml", "--set", "train.max_duration=8ba"} + flags;
}

std::vector<nlohmann::json> ranked_runs(const Outcome& outcome) {
  std::vector<nlohmann::json> runs;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) runs.push_back(nlohmann::json::parse(line));
  return runs;
}

Outcome sweep(const Strings& flags) {
  Outcome outcome = run_tactus(sweep_arguments(flags));
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Strings words_of_row(const Outcome& outcome, std::size_t row) {
  return detail::split_at_spaces(detail::split(outcome.out, '\n').at(row + 1));
}

double last_held_out_loss(const fs::path& run) { return metrics_of(run, "eval").back()["loss"]; }

void wait_for_release_of(const fs::path& run) {
  detail::File(run / "run.lock", detail::File::Mode::Append).lock();
}

}  // namespace

TEST_CASE_METHOD(Project, "a sweep trains each combination once, and ranks the means over seeds") {
  const Strings grid = {"--over", "run.seed=1,2", "--over", "optimizer.lr=1e-6,1e-2"};
  const Outcome outcome = sweep(grid);
  CHECK(names_in("run") == Strings{"optimizer.lr=1e-2,run.seed=1", "optimizer.lr=1e-2,run.seed=2",
                                   "optimizer.lr=1e-6,run.seed=1", "optimizer.lr=1e-6,run.seed=2",
                                   "sweep.lock"});
  train({"train.max_duration=8ba", "run.seed=2", "run.dir=alone"});
  CHECK(metrics_of("run/optimizer.lr=1e-2,run.seed=2") == metrics_of("alone"));

  const double first = last_held_out_loss("run/optimizer.lr=1e-2,run.seed=1");
  const double second = last_held_out_loss("alone");
  CHECK_THAT(outcome.out, ContainsSubstring("last eval/loss; lower is better"));
  CHECK(words_of_row(outcome, 0) == Strings{"rank", "optimizer.lr", "mean", "std", "runs"});
  CHECK(words_of_row(outcome, 1) ==
        Strings{"1", "1e-2", std::format("{:.4f}", (first + second) / 2),
                std::format("{:.4f}", std::abs(first - second) / std::sqrt(2)), "2"});
  CHECK(words_of_row(outcome, 2).at(1) == "1e-6");

  const auto finished = tree_of("run");
  const auto highest = ranked_runs(sweep(grid + Strings{"--json", "--mode=max", "--rank-by=best"}));
  REQUIRE(highest.size() == 4);
  CHECK(highest[0]["settings"] == nlohmann::json{{"optimizer.lr", 1e-6}, {"run.seed", 1}});
  CHECK(highest[3]["dir"] == "run/optimizer.lr=1e-2,run.seed=2");
  CHECK(highest[3]["rank"] == 2);
  CHECK(highest[3]["score"] == metrics_of("alone", "eval").at(0)["loss"]);
  CHECK(highest[3]["last"]["eval/loss"] == second);
  CHECK_THAT(sweep(grid + Strings{"--set=callbacks.checkpoint_saver.best_metric=accuracy"}).out,
             ContainsSubstring("best eval/accuracy; higher is better"));

  const Outcome changed = run_tactus(sweep_arguments(grid + Strings{"--set=train.batch_size=4"}));
  CHECK(changed.status == 2);
  CHECK_THAT(changed.err, ContainsSubstring("finished with other values of train.batch_size"));
  CHECK(tree_of("run") == finished);

  sweep({"--over=optimizer.lr=1e-2", "--over=run.seed=1", "--set=train.max_duration=9ba"});
  CHECK(metrics_of("run/optimizer.lr=1e-2,run.seed=1", "train").size() == 9);
}

TEST_CASE_METHOD(Project, "a sweep ranks no run of other data, or of another length") {
  sweep({"--over=run.seed=1"});
  const auto finished = tree_of("run");
  Strings flags = {"--over=run.seed=1,2"};
  std::string cause;
  SECTION("training data") {
    // The same words, so that the vocabulary stays.
    write("train.txt", contents_of("train.txt") + contents_of("train.txt"));
    cause = "finished with other training data";
  }
  SECTION("evaluation data") {
    write("held-out.txt", small_corpus(20, 3));
    cause = "finished with other evaluation data";
  }
  SECTION("shorter") {
    flags.emplace_back("--set=train.max_duration=4ba");
    cause = "finished with other values of train.max_duration";
  }
  SECTION("stretched, beside a new run") {
    flags.emplace_back("--set=train.max_duration=9ba");
    cause = "their schedules would differ";
  }
  const Outcome outcome = run_tactus(sweep_arguments(flags));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
  CHECK(tree_of("run") == finished);
}

TEST_CASE_METHOD(Project, "a run that keeps a best checkpoint is ranked by that one") {
  // The highest loss, so that the best is not the last.
  const auto runs = ranked_runs(
      sweep({"--over=run.seed=1", "--json",
             "--set=callbacks.early_stopper={metric='loss', mode='max', patience='99ba'}",
             "--mode=min"}));
  const auto evaluations = metrics_of("run/run.seed=1", "eval");
  REQUIRE(evaluations.front()["loss"] > evaluations.back()["loss"]);
  CHECK(runs.at(0)["score"] == evaluations.front()["loss"]);
}

TEST_CASE_METHOD(Project, "a sweep's values may be lists, tables and quoted text") {
  write("it's.txt", small_corpus(9));
  const auto runs =
      ranked_runs(sweep({"--json", "--set=train.max_duration=1ba", "--set=run.dir=$$x 1",
                         R"(--over=data.train.files=["train.txt", "held-out.txt"],it's.txt)",
                         "--over=algorithms.gradient_clipping={method = \"norm\", max_norm = 0.5}",
                         "--over=callbacks.checkpoint_saver.folder='a,\"b'"}));
  REQUIRE(runs.size() == 2);
  std::set<nlohmann::json> files;
  for (const nlohmann::json& run : runs) {
    const fs::path dir = run["dir"].get<std::string>();
    CHECK(dir.parent_path() == "$x 1");
    CHECK(fs::exists(dir / "a,\"b/checkpoint-1"));
    CHECK_THAT(contents_of(dir / "recipe.toml"), ContainsSubstring("max_norm = 0.5"));
    files.insert(run["settings"]["data.train.files"]);
  }
  CHECK(files == std::set<nlohmann::json>{Strings{"train.txt", "held-out.txt"}, "it's.txt"});
}

TEST_CASE_METHOD(Project, "a sweep's mistakes are reported before anything trains") {
  write("bad.txt", "fine\n\xFF\xFE\xFD\n");
  const auto [flags, message] = GENERATE(table<Strings, std::string>({
      {{"--json"}, "a sweep needs --over"},
      {{"--over=optimizer.lr"}, "--over optimizer.lr: expected a key and its values"},
      {{"--over=optimizer.lr=0.1,1e-1"}, R"(the value "1e-1" comes twice)"},
      {{"--over=run.seed=1", "--over=run.seed=2"}, "another --over has this key"},
      {{"--over=run.dir=a,b"}, "each run gets a folder under run.dir"},
      {{"--over=data.train.files=[a,b"}, "its brackets do not match"},
      {{"--over=optimizer.lrr=1,2"}, R"(--over optimizer.lrr=2: unknown key "lrr")"},
      {{"--over=train.batch_size=4,0"}, "--over train.batch_size=0: batch_size"},
      {{"--over=data.train.files=train.txt,bad.txt"}, "bad.txt:2"},
      {{"--over=run.seed=1", "--metric=acuracy"}, R"(did you mean "accuracy"?)"},
  }));
  const Outcome outcome = run_tactus(sweep_arguments(flags));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK_FALSE(fs::exists("run"));
}

TEST_CASE_METHOD(Project, "a run that fails or is killed does not end its sweep") {
  const Outcome outcome =
      Program(sweep_arguments({"--set=algorithms.saboteur={rank=0, batch=2}",
                               "--over=algorithms.saboteur.harm=kill,throw,stop"}),
              "sabotaged")
          .finish();
  CHECK(outcome.status == 1);
  CHECK(words_of_row(outcome, 1).at(1) == "stop");
  CHECK(words_of_row(outcome, 2) == Strings{"-", "kill", "-", "-", "0", "of", "1"});
  CHECK_THAT(outcome.err, ContainsSubstring("2 of 3 runs failed") &&
                              ContainsSubstring("harm=kill was killed by signal 9") &&
                              ContainsSubstring("harm=throw ended with status 1"));
}

TEST_CASE_METHOD(Project, "a sweep goes on where a signal or a kill left it") {
  const int signal = GENERATE(SIGTERM, SIGKILL);
  const Strings arguments = sweep_arguments({"--over=train.max_duration=2ba,200ba,1ba", "--json",
                                             "--set=callbacks.checkpoint_saver.interval=20ba",
                                             "--set=train.eval_interval=1dur"});
  const fs::path first = "run/train.max_duration=2ba";
  const fs::path second = "run/train.max_duration=200ba";
  Program broken(arguments);
  REQUIRE(broken.wait_until([&] { return fs::exists(second / "checkpoints/checkpoint-20"); }));
  broken.send(signal);
  CHECK(broken.finish().status == (signal == SIGKILL ? -SIGKILL : 128 + SIGTERM));
  wait_for_release_of(second);
  CHECK_FALSE(fs::exists("run/train.max_duration=1ba"));
  const auto untouched = tree_of(first);

  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 0);
  CHECK(ranked_runs(outcome).size() == 3);
  CHECK(tree_of(first) == untouched);
  CHECK_THAT(outcome.err, ContainsSubstring("Resuming from " + second.string()));
  CHECK(metrics_of(second, "train").size() == 200);
}

}  // namespace tactus::test
