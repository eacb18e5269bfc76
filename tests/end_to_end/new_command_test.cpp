#include <format>

#include "core/strings.h"
#include "support/program.h"

namespace tactus::test {
namespace {

// The data that a recipe's comments show, indented, with its rows many times over.
void write_example_data(const std::string& recipe) {
  Strings lines;
  for (const std::string& line : detail::split(recipe, '\n')) {
    if (line.starts_with("#   ")) lines.push_back(line.substr(4) + "\n");
  }
  const std::string example = detail::join(lines, "");
  std::string table = lines.empty() ? "" : lines.front();
  std::string sentences;
  std::string documents;
  for (int i = 0; i < 20; ++i) {
    // Another text and another label.
    if (!lines.empty()) table += lines.back() + std::format("Row {},{}\n", i, i % 2);
    sentences += example + "\n";
    documents += small_corpus(20, i) + "\n";
  }
  write("train.csv", table);
  write("train.conll", sentences);
  write("train.json", example);
  write("train.jsonl", example);
  write("corpus/a.txt", documents);
}

}  // namespace

TEST_CASE_METHOD(Workspace, "the recipe that `new` writes for each task takes a step") {
  const Strings listed = detail::split(detail::trim(run_tactus({"new"}).out), '\n');
  REQUIRE(listed.size() > 9);
  const fs::path scripts = source_folder() / "tests/parity/golden/torchscript";
  fs::copy(scripts / "traced_plain.pt", "net.pt");
  fs::copy(scripts / "data.safetensors", "train.safetensors");
  for (std::size_t i = 1; i < listed.size(); ++i) {
    const std::string task = detail::split_at_spaces(listed[i]).at(0);
    CHECK_THAT(run_tactus({"new", task}).out, ContainsSubstring("tactus train " + task + ".toml"));
    const std::string recipe = contents_of(task + ".toml");
    write_example_data(recipe);
    Strings arguments = {"check", task + ".toml"};
    // There is no hub here, and its comments say that this trains from scratch.
    if (recipe.find("\nfrom = ") != std::string::npos) {
      arguments.insert(arguments.end(), {"--set=model.from=", "--set=model.num_hidden_layers=1",
                                         "--set=model.hidden_size=48"});
    }
    if (recipe.find("\nfrom = \"HuggingFaceTB/SmolLM2") != std::string::npos) {
      arguments.insert(arguments.end(),
                       {"--set=model.family=llama", "--set=model.num_attention_heads=4",
                        "--set=model.intermediate_size=48",
                        "--set=tokenizer={type='bpe', vocab_size=300, template='chatml'}"});
    }
    // No vocabulary is learnt from prompts, since a new model could earn no reward.
    if (recipe.find("[[rewards]]") != std::string::npos) {
      const fs::path policy = source_folder() / "tests/parity/golden/preferences/policy";
      arguments = {"check", task + ".toml", "--set=model.from=" + policy.string()};
    }
    // The example has one question.
    if (recipe.find("train.json") != std::string::npos) {
      arguments.emplace_back("--set=data.train.held_out=0");
    }
    const Outcome outcome = run_tactus(arguments);
    CAPTURE(task, outcome.err);
    CHECK_THAT(outcome.out, ContainsSubstring("ran, with a loss of"));
  }
}

TEST_CASE_METHOD(Workspace, "`new` writes a recipe for a plugin's task from its declarations") {
  const std::string plugin = fs::canonical(binary_folder() / "../lib/libordinal.so");
  REQUIRE(run_tactus({"new", "ordinal", "my recipes/a.toml", "--plugin", plugin}).status == 0);
  CHECK_THAT(contents_of("my recipes/a.toml"), ContainsSubstring("\n# levels = "));
  fs::copy(source_folder() / "examples/ordinal_task/reviews.csv", "my recipes/train.csv");
  const Outcome outcome = run_tactus(
      {"check", "my recipes/a.toml", "--set=model.from=", "--set=model.num_hidden_layers=1",
       "--set=model.hidden_size=48", "--set=data.train.label=stars"});
  INFO(outcome.err);
  CHECK_THAT(outcome.out, ContainsSubstring("ran, with a loss of"));
}

TEST_CASE_METHOD(Workspace, "a plugin project's names come from its folder's, and suit C++") {
  const auto [folder, type, class_name] = GENERATE(table<std::string, std::string, std::string>({
      {"in/Loss-Spikes/", "loss_spikes", "LossSpikesCallback"},
      {"3d \"${x}\";é", "my_3d_x", "My3dXCallback"},
      {"profiler", "my_profiler", "MyProfilerCallback"},
  }));
  REQUIRE(run_tactus({"new", "plugin", folder}).status == 0);
  CHECK(names_in(folder) == Strings{".gitignore", "CMakeLists.txt", "README.md", "callback.h",
                                    "callback_test.cpp", "plugin.cpp", "recipe.toml"});
  CHECK_THAT(contents_of(fs::path(folder) / "plugin.cpp"),
             ContainsSubstring(std::format("<{}>(\"{}\"", class_name, type)));
  CHECK_THAT(contents_of(fs::path(folder) / "recipe.toml"),
             ContainsSubstring(std::format("build/lib{}.so", type)));
}

TEST_CASE_METHOD(Workspace, "`new` refuses what it cannot write, and overwrites nothing") {
  write("mine/tagger.toml", "mine");
  write("mine/plugin.cpp", "mine");
  fs::create_symlink("elsewhere.toml", "mine/link.toml");
  const auto before = tree_of("mine");
  const auto [arguments, message] = GENERATE(table<Strings, std::string>({
      {{"new", "tagger", "mine/tagger.toml"}, "mine/tagger.toml exists"},
      {{"new", "tagger", "mine/link.toml"}, "mine/link.toml exists"},
      {{"new", "plugin", "mine"}, "mine/plugin.cpp exists"},
      {{"new", "tagger", "mine/tagger"}, "ends in .toml"},
      {{"new", "taggr"}, R"(did you mean "tagger"?)"},
      {{"new", "encoder"}, "cannot be trained"},
  }));
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(tree_of("mine") == before);
}

}  // namespace tactus::test
