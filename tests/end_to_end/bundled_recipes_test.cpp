#include "config/bundled_recipes.h"

#include "core/strings.h"
#include "recipe/recipe_source.h"
#include "support/program.h"

namespace tactus::test {
namespace {

detail::Value tree_named(const std::string& name) {
  detail::Problems problems;
  return detail::read_given_tree({detail::locate_recipe(name)}, problems);
}

// bert/tiny, with so little text that it starts at once.
Strings with_little_text(Strings arguments) {
  arguments.insert(arguments.end(),
                   {"--set=data.train.files=${TACTUS_CMAKE_MANUAL}/command/add_*.rst",
                    "--set=tokenizer.vocab_size=300", "--set=train.max_duration=1ba",
                    "--set=train.batch_size=4", "--set=run.device=cpu"});
  return arguments;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "every recipe in recipes/ is listed, and is read by its name") {
  // A bundled recipe's parents are not looked for here.
  for (const char* const decoy : {"tiny.toml", "fine_tuning.toml", "small.toml"}) {
    write(decoy, "this is no TOML");
  }
  const Outcome listed = run_tactus({"list", "recipes"});
  const fs::path folder = source_folder() / "recipes";
  std::size_t count = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.extension() != ".toml") continue;
    const std::string name = file.lexically_relative(folder).replace_extension();
    CAPTURE(name);
    ++count;
    CHECK(fs::equivalent(detail::locate_recipe(name + ".toml"), file));
    CHECK(tree_named(name).find("train.max_duration") != nullptr);
    CHECK_THAT(listed.out, ContainsSubstring(name + "  "));
    CHECK(detail::bundled_recipe(name)->summary().size() > 20);
    CHECK_THAT(contents_of(file), !ContainsSubstring("./run"));
  }
  CHECK(detail::split(detail::trim(listed.out), '\n').size() == count);
  CHECK_THAT(listed.out, ContainsSubstring("from Rocklin et al. (2017).\n"));
}

TEST_CASE_METHOD(Workspace, "the user's own file or folder comes before a bundled recipe") {
  write("mine.toml", "extends = 'bert/mini'");
  CHECK(tree_named("mine.toml").find("model.hidden_size")->describe().ends_with("256"));
  CHECK(tree_named("mine.toml").text_at("run.dir") == "runs/mine");
  CHECK(tree_named("bert/mini").text_at("run.dir") == "runs/bert-mini");

  write("bert/tiny.toml", "run.dir = 'own'");
  write("mine.toml", "extends = 'bert/tiny'");
  for (const char* const name : {"bert/tiny", "bert/tiny.toml", "mine.toml"}) {
    CHECK(tree_named(name).text_at("run.dir") == "own");
  }
  CHECK(tree_named("bert/mini").find("tokenizer") != nullptr);
  fs::create_directories("gpt/tiny");
  CHECK(detail::locate_recipe("gpt/tiny") == "gpt/tiny");

  write("mine.toml", "extends = 'bert/mimi'");
  CHECK_THAT(
      input_error_of([] { tree_named("mine.toml"); }),
      ContainsSubstring("mine.toml:1:") && ContainsSubstring(R"(did you mean "bert/mini"?)"));
  CHECK_THAT(input_error_of([] { tree_named("recipes/gpt/fast.toml"); }),
             ContainsSubstring(R"(did you mean "gpt/fast"?)"));
}

TEST_CASE_METHOD(Workspace, "a bundled recipe's name and a hub model's are not confused") {
  const auto [arguments, message] = GENERATE(table<Strings, std::string>({
      {{"predict", "bert/tiny", "a"}, "runs/bert-tiny has no checkpoint"},
      {{"predict", "bert/tny", "a"}, R"(did you mean "bert/tiny"?)"},
      {{"convert", "bert/tiny", "out"}, "is a bundled recipe and no model"},
      {{"check", "gpt/tiny", "--set=model.from=gpt/tiny"}, "is a bundled recipe and no model"},
      {{"predict", "bert/tiny@main", "a"}, "HF_HUB_OFFLINE"},
      {{"predict", "berta/tiny", "a"}, "HF_HUB_OFFLINE"},
  }));
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
}

TEST_CASE_METHOD(Workspace, "a bundled recipe trains by name, and its run names no installation") {
  const Outcome outcome = run_tactus(with_little_text({"train", "bert/tiny"}));
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_THAT(contents_of("runs/bert-tiny/recipe.toml"),
             ContainsSubstring("${TACTUS_CMAKE_MANUAL}/command/add_*.rst"));
  const Outcome again = run_tactus({"check", "runs/bert-tiny"});
  CHECK_THAT(again.out, ContainsSubstring("at batch 1"));
  CHECK_THAT(again.err, !ContainsSubstring("is now"));
}

TEST_CASE_METHOD(Workspace, "`list` prints a bundled recipe, and `eval` says that one is missing") {
  CHECK(run_tactus({"list", "bert/tiny"}).out ==
        contents_of(source_folder() / "recipes/bert/tiny.toml"));
  CHECK_THAT(run_tactus({"eval", "bert/tny"}).err, ContainsSubstring(R"(mean "bert/tiny"?)"));
  CHECK_THAT(run_tactus({"eval", "runs/none"}).err, ContainsSubstring("no such recipe or run"));
}

TEST_CASE_METHOD(Workspace, "a model that cannot be read is not held to its family's sizes") {
  const std::string said = run_tactus({"check", "llama/chat_lora", "--set=model.from=./gone"}).err;
  CHECK_THAT(said, ContainsSubstring("gone") && !ContainsSubstring("max_position_embeddings"));
}

}  // namespace tactus::test
