#include "support/program.h"

namespace tactus::test {
namespace {

std::string plugin(const std::string& name) {
  return fs::canonical(binary_folder() / "../lib" / ("lib" + name + ".so"));
}

/// The Project, with the example's callback from its plugin.
struct PluggedProject : Project {
  PluggedProject() {
    fs::copy(plugin("lowest_loss"), "libmine.so");
    write("recipe.toml", "plugins = ['libmine.so']\n" + contents_of("recipe.toml") +
                             "[[callbacks]]\ntype = 'lowest_loss'\ninterval = '3ba'\n");
  }
};

void check_refused(const Strings& arguments, const std::string& cause) {
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
}

std::string output_with(const std::string& name, Strings arguments) {
  arguments.insert(arguments.end(), {"--plugin", plugin(name)});
  const Outcome outcome = run_tactus(arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

}  // namespace

TEST_CASE_METHOD(PluggedProject, "a recipe's plugin runs in the stock program, and resumes") {
  // As `predict` may leave it.
  write("vectors.safetensors", "");
  train();
  const std::vector<nlohmann::json> whole = metrics_of("run");
  CHECK(whole.at(2).contains("lowest_loss"));
  write("other/child.toml", "extends = '../recipe.toml'\n");
  CHECK(run_tactus({"check", "other/child.toml"}).status == 0);

  // Where the plugin is has no bearing on the run.
  output_with("lowest_loss", {"train", "run", "--set", "run.resume=checkpoint-8"});
  CHECK(metrics_of("run") == whole);
  CHECK_THAT(output_with("lowest_loss", {"list", "lowest_loss"}), ContainsSubstring("announce"));
}

TEST_CASE_METHOD(PluggedProject, "a stored recipe loads no plugin by itself") {
  train();
  const std::string stored = contents_of("run/recipe.toml");
  REQUIRE_THAT(stored, ContainsSubstring("libmine.so"));
  write("extending.toml", "extends = 'run/recipe.toml'\n");
  fs::create_symlink("run/recipe.toml", "link.toml");
  for (const char* const folder : {"model/recipes", "models--a--b/snapshots/c", "gguf", "nested"}) {
    write(fs::path(folder) / "train.toml", stored);
  }
  write("model/config.json", R"({"model_type": "bert"})");
  write("gguf/tiny-q8_0.gguf", "");
  write("nested/checkpoint-500/model.safetensors", "");
  // None of its types is the plugin's, but it is not trained without that in silence.
  write("model/plain.toml", stored.substr(0, stored.find("[[callbacks]]")));
  write("model/leaving.toml", "extends = '../recipe.toml'\n");
  for (const char* const recipe :
       {"run", "run/recipe.toml", "run/checkpoints/checkpoint-8/recipe.toml", "extending.toml",
        "link.toml", "model/recipes/train.toml", "model/leaving.toml", "model/plain.toml",
        "gguf/train.toml", "nested/train.toml", "models--a--b/snapshots/c/train.toml"}) {
    INFO(recipe);
    check_refused({"check", recipe}, "name each file with --plugin");
  }
  check_refused({"check", "gguf/train.toml"}, "gguf/tiny-q8_0.gguf");
  CHECK(run_tactus({"predict", "run", "the [MASK] purrs"}).status == 0);
  CHECK(run_tactus({"check", "run", "--set", "plugins=['libmine.so']"}).status == 0);
}

TEST_CASE_METHOD(PluggedProject, "a plugin for another Tactus or LibTorch is refused by name") {
  const std::string library = contents_of("libmine.so");
  const std::size_t stamp = library.find("tactus-plugin-for:");
  for (const std::string name : {"Tactus ", "LibTorch "}) {
    std::string changed = library;
    changed.at(library.find(name, stamp) + name.size()) = '9';
    write("libmine.so", changed);
    check_refused({"check", "recipe.toml"}, "libmine.so: the plugin was built for");
    check_refused({"list", "--plugin", "libmine.so"}, name + "9.");
  }
  check_refused({"list", "--plugin", "recipe.toml"}, "recipe.toml: it is no plugin");
  check_refused({"list", "--plugin", "gone.so"}, "gone.so: no such plugin");
  write("libmine.so", library);
  check_refused({"check", "recipe.toml", "--plugin", plugin("lowest_loss")},
                R"(libmine.so: the type "lowest_loss" is registered twice)");
}

TEST_CASE_METHOD(Workspace, "a plugin's task trains, scores, predicts and converts") {
  const OnCpuOnly on_cpu;
  const fs::path example = source_folder() / "examples/ordinal_task";
  const std::string recipe = example / "recipe.toml";
  output_with("ordinal", {"train", recipe});
  CHECK(metrics_of("runs/ordinal", "eval").back().at("mean_error") < 0.2);
  const auto scores = nlohmann::json::parse(output_with(
      "ordinal", {"eval", "runs/ordinal", "--input", example / "reviews.csv", "--json"}));
  CHECK(scores.at("count") == 45);
  CHECK(scores.at("mean_error") < 0.1);

  output_with("ordinal", {"convert", "runs/ordinal", "exported"});
  CHECK_THAT(contents_of("exported/config.json"), ContainsSubstring("BertForOrdinalRegression"));
  for (const char* const model : {"runs/ordinal", "exported"}) {
    const auto rating = [&](const char* text) {
      return nlohmann::json::parse(output_with("ordinal", {"predict", model, text, "--json"}))
          .at("rating");
    };
    CHECK(rating("the soup was awful") == 1);
    CHECK(rating("superb service") == 3);
  }
  check_refused({"predict", "runs/ordinal", "fair"}, "name each file with --plugin");
  check_refused({"predict", "exported", "fair"}, R"(the task "ordinal", which this program lacks)");

  // The default of `levels` is 5.
  output_with("ordinal", {"train", recipe, "--set=model.levels=", "--set=model.from=exported",
                          "--set=run.dir=further", "--set=train.max_duration=1ba",
                          "--set=algorithms.lora.rank=2"});
  CHECK_THAT(contents_of("further/recipe.toml"), ContainsSubstring("levels = 3"));
  CHECK_THAT(output_with("ordinal", {"predict", "further", "superb service", "--json"}),
             ContainsSubstring(R"("rating":3)"));

  // The samples of the first run are in the cache, and must not pass for these.
  check_refused({"check", recipe, "--plugin", plugin("ordinal"), "--set", "model.levels=2", "--set",
                 "run.dir=other"},
                "reviews.csv:32: the rating is 3");
}

TEST_CASE_METHOD(Project, "the processes of a job and the runs of a sweep get the plugins") {
  const OnCpuOnly on_cpu;
  const std::string callback = "--set=callbacks.lowest_loss.interval=3ba";
  output_with("lowest_loss", {"train", "recipe.toml", callback, "--nproc", "2"});
  CHECK(metrics_of("run").at(2).contains("lowest_loss"));
  output_with("lowest_loss",
              {"sweep", "recipe.toml", callback, "--set=run.dir=sweep", "--over=run.seed=1"});
  CHECK(metrics_of("sweep/run.seed=1").at(2).contains("lowest_loss"));
}

}  // namespace tactus::test
