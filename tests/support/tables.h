#pragma once

#include "core/strings.h"
#include "support/jobs.h"

namespace tactus::test {

/// A Project that trains a classifier on rows.csv for two steps, and evaluates nothing.
struct TableProject : Project {
  TableProject() {
    write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ngood\nbad\nfine\nfilm\n(\n)\n.\n");
    write("rows.csv", "text,label\ngood film,pos\nbad film,neg\nfine,pos\n");
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
tokenizer.vocab = "vocab.txt"
data.train = {type = "table", files = ["rows.csv"], max_length = 8, held_out = 0}
train.max_duration = "2ba"

[model]
type = "bert_classifier"
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 32
max_position_embeddings = 32
initializer_range = 0.5
)");
  }

  static Outcome check(const Strings& assignments = {}) {
    Strings arguments = train_arguments(assignments);
    arguments.at(0) = "check";
    return run_tactus(arguments);
  }
};

/// The lines that a command prints with --json. It must succeed.
inline std::vector<nlohmann::json> json_lines_of(const std::string& command,
                                                 const Strings& arguments) {
  const Outcome outcome = run_tactus(Strings{command, "--json"} + arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  std::vector<nlohmann::json> lines;
  for (const std::string& line : detail::split(detail::trim(outcome.out), '\n')) {
    lines.push_back(nlohmann::json::parse(line));
  }
  return lines;
}

inline std::vector<nlohmann::json> predicted(const Strings& arguments) {
  return json_lines_of("predict", arguments);
}

}  // namespace tactus::test
