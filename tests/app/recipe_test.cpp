#include "recipe/recipe.h"

#include "cli/commands.h"
#include "config/toml.h"
#include "support/recipes.h"
#include "tactus/recipes/standard_registry.h"

namespace tactus::test {
namespace {

detail::Value resolve(const fs::path& file, const Strings& assignments = {}) {
  return detail::Recipe({file, assignments}, standard_registry()).resolved();
}

std::string shown(const detail::Value& tree, const std::string& path) {
  REQUIRE(tree.find(path) != nullptr);
  return detail::to_inline_toml(*tree.find(path));
}

}  // namespace

TEST_CASE_METHOD(Workspace, "all of a recipe's mistakes are reported together") {
  write("a.txt", "text");
  write("bad.toml", R"([model]
hidden_size = 100
num_attention_heads = 3
max_position_embeddings = 64
[data.train]
files = ["a.txt", "*.md"]
max_length = 65
[train]
max_duraton = "1ep"
eval_interval = "1iter"
[scheduler]
warmup = 1000
[optimiser]
[[callbacks]]
type = "checkpoint_savor"
[[algorithms]]
type = "gradient_clipping"
[[algorithms]]
type = "gradient_clipping"
)");
  CHECK(input_error_of([] { resolve("bad.toml", {"optimizer.lr=fast"}); }) == R"(10 mistakes:
--set optimizer.lr=fast: lr: expected a number, got the string "fast"
bad.toml:3:1: num_attention_heads: expected a divisor of hidden_size (100), got 3
bad.toml:6:1: files: *.md: no file matches this pattern
bad.toml:7:1: max_length: expected at most model.max_position_embeddings (64), got 65
bad.toml:9:1: unknown key "max_duraton" in [train]; did you mean "max_duration"?
bad.toml:10:1: eval_interval: a time in iter needs train.iteration_length
bad.toml:12:1: warmup: a time needs its unit; did you mean "1000ba"?
bad.toml:13:2: unknown key "optimiser" in the recipe; did you mean "optimizer"?
bad.toml:15:1: unknown type "checkpoint_savor" in [[callbacks]]; did you mean "checkpoint_saver"?
bad.toml:18:1: two entries of [[algorithms]] are named "gradient_clipping"; give each its own name)");
}

TEST_CASE_METHOD(Project, "a wrong assignment or shape is a mistake, not a crash") {
  const auto [assignment, cause] = GENERATE(table<std::string, std::string>({
      {"train", "expected key=value"},
      {"train=3", "[train]: expected a table"},
      {"data=3", "[data.train] needs the key \"files\""},
      {"data.test.files=a", "unknown key \"test\" in [data]"},
      {"data.eval={files='nope.txt'}", "nope.txt: no such file"},
      {"evaluators.evl.enabled=false", "has no entry \"evl\" to turn off"},
      {"callbacks=3", "begin each entry with [[callbacks]]"},
      {"callbacks=[3]", "expected a table"},
      {"callbacks.checkpoint_savor.keep=1", "did you mean \"checkpoint_saver\"?"},
      {"model={type='bert_mlm', family='llama'}", R"(the type "bert_mlm" is of the family "bert")"},
      {"model.type=3", "unknown type \"3\""},
      {"model.from=nowhere", "nowhere: no such file or folder"},
      {"tokenizer.vocab=nope.txt", "nope.txt: "},
      {"data.train.files=[]", "it cannot be empty"},
      {"train.max_duration=0.5dur", "use another unit"},
      {"train.batch_size=0tok", "at least one token"},
      {"optimizer.groups=[{lr=1}]", "needs the key \"match\""},
      {"load.weights_only=true", "the other keys of [load] need it"},
  }));
  CHECK_THAT(input_error_of([&] { resolve("recipe.toml", {assignment}); }),
             ContainsSubstring(cause));
}

TEST_CASE_METHOD(
    Project,
    "extends and --set find entries by name, and paths stay relative to where they were written") {
  write("sub/other.txt", "text");
  write("sub/child.toml", R"(extends = "../recipe.toml"
[data.eval]
files = "other.txt"
[[algorithms]]
name = "gradient_clipping"
enabled = false
[[callbacks]]
type = "checkpoint_saver"
keep = 7
)");
  const detail::Recipe recipe(
      {"sub/child.toml",
       {"callbacks.checkpoint_saver.keep_every=5", "data.eval.max_length=9", "run.dir=2024"}},
      standard_registry());
  const detail::Value saver = recipe.part("callbacks").options.write();
  const detail::Value evaluator = recipe.part("evaluators").options.write();
  CHECK(shown(saver, "interval") + shown(saver, "keep") + shown(saver, "keep_every") ==
        "\"4ba\"75");
  CHECK(recipe.parts("algorithms").empty());
  CHECK(recipe.settings.run.dir == "2024");
  CHECK(shown(recipe.resolved(), "data.train.files") ==
        "[\"" + fs::canonical("train.txt").string() + "\"]");
  CHECK(shown(evaluator, "files") == "[\"" + fs::canonical("sub/other.txt").string() + "\"]");
  CHECK(shown(evaluator, "layout") + shown(evaluator, "max_length") == "\"lines\"9");
}

TEST_CASE_METHOD(Workspace, "a recipe cannot extend itself or a file that is missing") {
  write("a.toml", "extends = 'b.toml'");
  CHECK(input_error_of([] { resolve("a.toml"); }) == "a.toml:1:1: extends: b.toml: no such file");
  write("b.toml", "\nextends = './a.toml'");
  CHECK_THAT(input_error_of([] { resolve("a.toml"); }),
             ContainsSubstring("b.toml:2:1: extends: ./a.toml ends up extending itself"));
}

TEST_CASE_METHOD(Workspace, "a recipe that names no saver gets one, which --set can reach") {
  write("a.txt", "text");
  write("small.toml", "data.train.files = 'a.txt'\ntrain.max_duration = '1ep'");
  CHECK(shown(resolve("small.toml"), "run.dir") == "\"runs/small\"");
  CHECK_THAT(shown(resolve("small.toml"), "callbacks"),
             ContainsSubstring("interval = \"10m\"") && ContainsSubstring("keep = 2"));
  CHECK_THAT(shown(resolve("small.toml", {"callbacks.checkpoint_saver.interval=5ba"}), "callbacks"),
             ContainsSubstring("interval = \"5ba\"") && ContainsSubstring("keep = 2"));
}

TEST_CASE_METHOD(Project, "a resolved recipe resolves to itself, from any folder") {
  const std::string resolved =
      detail::to_toml(resolve("recipe.toml", {"optimizer.groups=[{match='*bias', lr=0.1}]"}));
  write("elsewhere/recipe.toml", resolved);
  CHECK(detail::to_toml(resolve("elsewhere/recipe.toml")) == resolved);
}

TEST_CASE_METHOD(Project, "the bundled recipes have their sizes") {
  const auto [name, size] = GENERATE(table<std::string, std::string>(
      {{"tiny", "2x128"}, {"fast", "2x128"}, {"mini", "4x256"}, {"base", "12x768"}}));
  const detail::Value recipe =
      resolve(source_folder() / "recipes/bert" / (name + ".toml"), {"data.train.files=train.txt"});
  CHECK(shown(recipe, "model.num_hidden_layers") + "x" + shown(recipe, "model.hidden_size") ==
        size);
}

TEST_CASE("docs/reference/options.md is up to date") {
  INFO("regenerate it: tactus list --markdown > docs/reference/options.md");
  CHECK(contents_of(source_folder() / "docs/reference/options.md") ==
        detail::option_reference(standard_registry(), "", true));
}

TEST_CASE_METHOD(Project,
                 "a program's own type takes the place of a bundled one, and of no other") {
  const auto nothing = [](const auto&, const auto&) { return nullptr; };
  Registry registry = standard_registry();
  registry.models.add<Model>("masked_lm", "Mine.", nothing);
  CHECK(registry.models.find("masked_lm")->summary == "Mine.");
  CHECK_THROWS_WITH(registry.models.add<Model>("masked_lm", "Again.", nothing),
                    ContainsSubstring("registered twice"));
  // A shorthand still means the bundled task.
  CHECK(detail::Recipe({"recipe.toml", {"model.type=bert_mlm"}}, registry).task().config() !=
        nullptr);
}

TEST_CASE_METHOD(Project, "a second saver in the same folder is refused with its place") {
  CHECK_THAT(
      input_error_of([] { const Assembled built({"callbacks.second.type=checkpoint_saver"}); }),
      ContainsSubstring(
          "--set callbacks.second.type=checkpoint_saver: a second saver needs its own folder"));
}

TEST_CASE_METHOD(Project,
                 "a recipe's own metric or logged value keeps a name that a task now reports") {
  write("rows.csv", "text,label\nthe cat,a\nthe dog,b\na bird,c\n");
  struct LogsPrecision : Callback {
    void eval_end(const State&, Control& control) override { control.log("precision", 7); }
  };
  Assembled built({"model.type=classifier",
                   "data.eval=", R"(data.train={type="table", files="rows.csv", max_length=8})",
                   "data.eval.files=rows.csv", R"(metrics.auroc={type="top_k_accuracy", k=3})"});
  fit(with(std::move(built.setup), std::make_shared<LogsPrecision>()));
  const nlohmann::json line = metrics_of("run", "eval").back();
  CHECK(line["precision"] == 7);
  CHECK(line["auroc"] == 1);
  CHECK(line.contains("macro_precision"));
}

}  // namespace tactus::test
