#include <catch2/matchers/catch_matchers_vector.hpp>
#include <format>

#include "support/tables.h"

namespace tactus::test {
namespace {

// Tunes a tiny Llama on corpus.txt. quiz.jsonl has more rows than two batches of a benchmark.
struct QuizProject : Project {
  QuizProject() {
    fs::copy(source_folder() / "tests/parity/golden/choices/framed", "model");
    write("corpus.txt", small_corpus(60));
    std::string rows;
    for (int row = 0; row < 140; ++row) {
      rows += nlohmann::json{{"query", std::format("<b>{}</script> is", row)},
                             {"choices", {"a cat", "the dog", "green"}},
                             {"gold", row % 3}}
                  .dump() +
              "\n";
    }
    write("quiz.jsonl", rows);
    write("recipe.toml", R"(run = {dir = "run", device = "cpu", threads = 1}
model = {type = "causal_lm", from = "./model"}
data.train = {files = ["corpus.txt"], max_length = 32, held_out = 0.2}
train = {max_duration = "4ba", batch_size = 4, eval_interval = "2ba"}
evaluators = [{name = "quiz", type = "multiple_choice", files = ["quiz.jsonl"], write_rows = true}]
)");
  }

  /// Those of each row's choices, end to end.
  static std::vector<double> likelihoods_in(const fs::path& file) {
    std::vector<double> all;
    for (const std::string& line : detail::split(detail::trim(contents_of(file)), '\n')) {
      const nlohmann::json row = nlohmann::json::parse(line);
      all.insert(all.end(), row["log_likelihoods"].begin(), row["log_likelihoods"].end());
    }
    return all;
  }

  static void check_same_likelihoods(const fs::path& file, const fs::path& reference) {
    REQUIRE(likelihoods_in(file).size() == 420);
    CHECK_THAT(likelihoods_in(file),
               Catch::Matchers::Approx(likelihoods_in(reference)).epsilon(1e-5));
  }

  static Strings quiz(const Strings& flags = {}) {
    return Strings{"recipe.toml", "--input=quiz.jsonl", "--format=multiple_choice"} + flags;
  }
};

}  // namespace

TEST_CASE_METHOD(QuizProject, "a benchmark is scored in training, by eval and in the report") {
  const Outcome outcome =
      train({R"(callbacks.checkpoint_saver={best_evaluator="quiz", best_metric="accuracy_norm"})",
             R"(callbacks.early_stopper={metric="accuracy", patience="9ba"})"});
  for (const std::string& shown : {outcome.out, outcome.err}) {
    CHECK_THAT(shown, ContainsSubstring(" ± 0.0") && ContainsSubstring("next_token_accuracy"));
  }
  const std::string held_out = outcome.out.substr(0, outcome.out.find("Scores of \"quiz\""));
  CHECK_THAT(held_out, ContainsSubstring("perplexity") && !ContainsSubstring("  accuracy"));
  CHECK_THAT(outcome.out, ContainsSubstring("quiz/accuracy_norm"));

  train({"evaluators.quiz.enabled=false", "run.dir=plain"});
  CHECK(metrics_of("run", "train") == metrics_of("plain", "train"));

  const auto again = json_lines_of("eval", {"run", "--checkpoint=latest", "-o", "rows.jsonl"});
  CHECK(again.at(0)["next_token_accuracy"] == again.at(0)["accuracy"]);
  for (const char* const key : {"accuracy", "accuracy_norm", "accuracy_norm_stderr"}) {
    CHECK(again.at(1).at(key) == metrics_of("run", "eval").back().at(key));
  }
  check_same_likelihoods("rows.jsonl", "run/scores/quiz-4.jsonl");

  REQUIRE(run_tactus({"report", "run"}).status == 0);
  CHECK_THAT(
      contents_of("report.html"),
      ContainsSubstring("quiz: wrong_answers") && ContainsSubstring(R"(\u003c/script> is)") &&
          !ContainsSubstring("</script> is") && !ContainsSubstring("accuracy_stderr") &&
          ContainsSubstring(R"("standard_error":0.0)") &&
          ContainsSubstring("eval: next_token_accuracy") && !ContainsSubstring("eval: accuracy"));
}

TEST_CASE_METHOD(QuizProject, "several processes give a benchmark's rows as one does") {
  const auto alone = json_lines_of("eval", quiz({"-o", "alone.jsonl"}));
  CHECK(json_lines_of("eval", quiz({"-o", "shared.jsonl", "--nproc=2"})) == alone);
  CHECK(contents_of("shared.jsonl") == contents_of("alone.jsonl"));
}

TEST_CASE_METHOD(QuizProject, "a sharded model is scored on a benchmark") {
  const std::string layout = GENERATE("zero_stage=3", "tensor_parallel=2");
  train_on(2, {"distributed." + layout, "train.max_duration=1ba"});
  json_lines_of("eval", quiz({"-o", "whole.jsonl"}));
  check_same_likelihoods("run/scores/quiz-1.jsonl", "whole.jsonl");
}

TEST_CASE_METHOD(QuizProject, "predict gives the log-likelihood that a choice has") {
  write("quiz.jsonl", R"({"query": "", "choices": ["a cat", "x"], "gold": 0, "end": " a cat"}
{"query": "why is", "choices": ["a cat", "x"], "gold": 0, "end": " a cat"})");
  json_lines_of("eval", quiz({"-o", "rows.jsonl"}));
  const std::vector<double> of_choices = likelihoods_in("rows.jsonl");
  const auto texts = predicted({"model", " a cat", ""});
  CHECK_THAT(texts.at(0)["log_likelihood"].get<double>(), WithinRel(of_choices.at(0), 1e-5));
  CHECK(texts.at(1)["log_likelihood"] == 0);
  const auto pairs = predicted({"model", "--input=quiz.jsonl", "--column=query", "--column=end"});
  CHECK_THAT(pairs.at(1)["log_likelihood"].get<double>(), WithinRel(of_choices.at(2), 1e-5));
  CHECK(pairs.at(1)["text"] == "why is a cat");
}

TEST_CASE_METHOD(QuizProject, "predict gives a chat the log-likelihood that eval gives it") {
  write("model/chat_template.jinja",
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
        "{% if add_generation_prompt %}assistant:{% endif %}");
  write("chat.jsonl",
        R"({"messages": [{"role": "user", "content": "why"}, )"
        R"({"role": "assistant", "content": "a cat"}, {"role": "user", "content": "is"}, )"
        R"({"role": "assistant", "content": "green"}]})");
  const Strings arguments = {"model", "--input=chat.jsonl", "--chat"};
  const nlohmann::json row = predicted(arguments).at(0);
  const auto loss = json_lines_of("eval", arguments).at(0).at("loss").get<double>();
  CHECK_THAT(-row["log_likelihood"].get<double>() / row["scored_tokens"].get<double>(),
             WithinRel(loss, 1e-5));
  write("other.jinja", "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}");
  CHECK(json_lines_of("eval", arguments + Strings{"--set=tokenizer.template=other.jinja"})
            .at(0)
            .at("loss") != loss);
}

TEST_CASE_METHOD(QuizProject, "an input error that all processes have is printed once") {
  const Outcome outcome = run_tactus({"eval", "model", "--input=quiz.jsonl", "--nproc=2"});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("--format multiple_choice"));
  CHECK(outcome.err.find("error:") == outcome.err.rfind("error:"));
}

TEST_CASE_METHOD(QuizProject, "what a benchmark cannot do is refused") {
  const auto [arguments, cause] = GENERATE(table<Strings, std::string>({
      {Strings{"eval"} + quiz({"-o", "quiz.jsonl"}), "would replace the input"},
      {Strings{"eval"} + quiz({"--fewshot=140"}), "quiz.jsonl:1: fewshot is 140"},
      {Strings{"eval"} + quiz({"--max-length=1"}), "quiz.jsonl:1: choice 0: it makes"},
      {Strings{"eval"} + quiz({"--set=data.eval.promt=x"}), R"(did you mean "prompt")"},
      {Strings{"eval"} + quiz({"--chat", "--fewshot=1"}), "template leaves out"},
      {{"eval", "model", "--input=corpus.txt", "--limit=2"}, "--limit is for a benchmark"},
      {Strings{"eval"} + quiz({"--limit=0"}), "at least 1"},
      {train_arguments({"data.train={type='multiple_choice', files='quiz.jsonl'}"}),
       "cannot train one"},
  }));
  write("model/chat_template.jinja", "{{ messages[-2:][0].content }}{{ messages[-1].content }}");
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
}

}  // namespace tactus::test
