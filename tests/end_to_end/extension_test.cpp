#include "support/program.h"

namespace tactus::test {
namespace {

Outcome run_example(const std::string& program, Strings arguments) {
  Outcome outcome = Program(std::move(arguments), program).finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

std::string recipe_of(const std::string& example) {
  return source_folder() / "examples" / example / "recipe.toml";
}

}  // namespace

TEST_CASE_METHOD(Project,
                 "a program with its own callback has every command, and resumes its state") {
  write("recipe.toml",
        contents_of("recipe.toml") + "[[callbacks]]\ntype = 'lowest_loss'\ninterval = '3ba'\n");
  run_example("custom_callback", train_arguments());
  const std::vector<nlohmann::json> whole = metrics_of("run");
  CHECK(whole.at(2)["lowest_loss"] ==
        std::min({whole[0]["loss"], whole[1]["loss"], whole[2]["loss"]}));

  run_example("custom_callback", train_arguments({"run.resume=checkpoint-8"}));
  CHECK(metrics_of("run") == whole);
  CHECK_THAT(run_example("custom_callback", {"list", "lowest_loss"}).out,
             ContainsSubstring("announce"));
  run_example("custom_callback", {"check", recipe_of("custom_callback")});
  // The plain program can still use the model.
  CHECK(run_tactus({"predict", "run", "the [MASK] purrs"}).status == 0);
}

TEST_CASE_METHOD(Workspace, "the plain module learns its spirals") {
  run_example("plain_module", {"train", recipe_of("plain_module")});
  const auto scores =
      nlohmann::json::parse(run_example("plain_module", {"eval", "runs/spirals", "--json"}).out);
  CHECK(scores["accuracy"] > 0.95);
}

TEST_CASE_METHOD(Workspace, "the manual's programs run, with one component of every kind") {
  CHECK_THAT(run_example("docs_trainer", {}).err, ContainsSubstring("stopped at batch"));

  run_example("docs_README", {});
  CHECK(fs::exists("runs/sums/checkpoints/checkpoint-939"));

  const std::string page = contents_of(source_folder() / "docs/guides/extending.md");
  const std::size_t start = page.find('\n', page.find("```toml"));
  write("recipe.toml", page.substr(start, page.find("```", start) - start));
  run_example("docs_extending", {"train", "recipe.toml"});
  const nlohmann::json last = metrics_of("runs/recipe", "eval").back();
  CHECK(last["largest_error"] < 0.1);
  CHECK(metrics_of("runs/recipe", "train").back().at("epochs_seen") == 12);
}

}  // namespace tactus::test
