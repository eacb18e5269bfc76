#include "support/recipes.h"

#include "support/jobs.h"
#include "tasks/question_answerer/answer_places.h"

namespace tactus::test {
namespace {

using nlohmann::json;

// The context with brackets around the answer that is learnt.
std::string with_answer_marked(std::string context, const json& field) {
  if (const auto place = detail::Answers::in(context, field).place) {
    context.insert(place->end, "]").insert(place->begin, "[");
  }
  return context;
}

json hub_answers(const Strings& texts, const std::vector<int>& starts) {
  return {{"text", texts}, {"answer_start", starts}};
}

struct Questions : Workspace {
  Questions() {
    write("recipe.toml", R"([run]
dir = "run"
device = "cpu"

[model]
type = "question_answerer"
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 16
max_position_embeddings = 32

[data.train]
type = "squad"
files = ["questions.jsonl"]

[train]
max_duration = "60ba"
batch_size = 4

[optimizer]
lr = 1e-2
)");
  }

  static std::string asked(const json& answers, const std::string& context = "Ida rows a boat") {
    return json{{"question", "who"}, {"context", context}, {"answers", answers}}.dump() + "\n";
  }

  std::string good = asked(hub_answers({"Ida"}, {0}));
  std::string lost = asked(hub_answers({"Eve"}, {0}));
};

}  // namespace

TEST_CASE("an answer whose offset is wrong is found where there is no doubt") {
  const auto [context, field, marked] = GENERATE(table<std::string, json, std::string>({
      {"an owl and an owl", hub_answers({"owl"}, {14}), "an owl and an [owl]"},
      {"an owl and an owl", hub_answers({"owl"}, {13}), "an owl and an [owl]"},
      {"an owl and an owl", hub_answers({"owl"}, {9}), "an owl and an owl"},
      {"an owl and an owl", hub_answers({"owl"}, {-1}), "an owl and an owl"},
      {"a bowl and an owl", hub_answers({"owl"}, {2}), "a bowl and an [owl]"},
      {"an owl", hub_answers({" Owl "}, {40}), "an [owl]"},
      {"a  snowy\u00A0owl", hub_answers({"snowy owl"}, {2}), "a  [snowy\u00A0owl]"},
      {"an owl", hub_answers({"bird", "owl"}, {-1, 3}), "an [owl]"},
      {"ééé a b a", hub_answers({"a"}, {7}), "ééé [a] b a"},
      {"😀😀 a b a", hub_answers({"a"}, {5}), "😀😀 [a] b a"},
  }));
  CHECK(with_answer_marked(context, field) == marked);
}

TEST_CASE_METHOD(Questions, "a question whose answer is lost is scored, and not learnt") {
  write("questions.jsonl", good + lost + asked(hub_answers({"Ida", "she"}, {1, -1})));
  const Assembled built({"data.eval.files=questions.jsonl"});
  CHECK(built.setup.train_data->size() == 2);
  CHECK(built.setup.train_data->source_summaries().at(0).unanswerable == 0);
  CHECK(built.setup.evaluators.at(0).data->size() == 3);

  write("questions.jsonl", good + lost + lost + lost + lost);
  CHECK_THAT(input_error_of([] { Assembled(); }),
             ContainsSubstring(R"(questions.jsonl:2: the answer is "Eve")") &&
                 ContainsSubstring("4 of 5 questions"));
}

TEST_CASE_METHOD(Questions, "each token that a truncated question loses counts once") {
  std::string context = "Ida";
  for (int word = 1; word < 100; ++word) context += " a";
  write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nida\na\nwho\n");
  write("questions.jsonl",
        json{{"question", "who"}, {"context", context}, {"answers", hub_answers({"Ida"}, {0})}}
            .dump());
  const Assembled built({"tokenizer.vocab=vocab.txt", "data.train.too_long=truncate"});
  // Of the 32 positions, the question and the frame take 4.
  CHECK(built.setup.train_data->source_summaries().at(0).lost_tokens == 100 - 28);
}

TEST_CASE_METHOD(Questions, "each way to say that a question has no answer is read so") {
  json marked = json::parse(good);
  marked["is_impossible"] = true;
  write("questions.jsonl", good + asked(json::array()) + asked(hub_answers({}, {})) +
                               asked(hub_answers({""}, {-1})) + marked.dump());
  CHECK(Assembled().setup.train_data->source_summaries().at(0).unanswerable == 4);
}

TEST_CASE_METHOD(Questions, "a model that was trained on questions without an answer gives none") {
  const std::string open = asked(json::array(), "the lake froze");
  write("questions.jsonl", good + open + good + open);
  CHECK_THAT(train({"data.eval.files=questions.jsonl"}).err, !ContainsSubstring("must give one"));
  CHECK(metrics_of("run", "eval").back()["exact_match"] == 1);

  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  CHECK_THAT(run_tactus({"predict", "folder", "who\tthe lake froze", "--json"}).out,
             ContainsSubstring(R"("answer":"")"));

  // As a model from elsewhere, which does not say how it was trained.
  json config = json::parse(contents_of("folder/config.json"));
  config.erase("tactus_may_abstain");
  write("folder/config.json", config.dump());
  const Outcome scored = run_tactus({"eval", "folder", "--input", "questions.jsonl", "--json"});
  CHECK(json::parse(scored.out)["exact_match"] == 1);
}

}  // namespace tactus::test
