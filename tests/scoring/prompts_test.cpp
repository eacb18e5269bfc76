// First, for its order of LibTorch and Catch2.
#include "support/toys.h"

#include "rewards/question_batches.h"
#include "scoring/answers/answer_data.h"

#include "config/toml.h"
#include "datasets/held_out.h"
#include "support/chats.h"
#include "support/libraries.h"
#include "tactus/train/model.h"

namespace tactus::test {
namespace {

/// Answers each prompt with the next of its texts.
struct ScriptedWriter final : Model, TextGenerator {
  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& /*batch*/, TensorMap& /*outputs*/) override {
    return {};
  }
  std::vector<TokenId> encode_prompt(std::string_view /*text*/) const override { return {}; }
  void check_prompt(std::span<const TokenId> /*ids*/) const override {}
  std::int64_t context_length() const override { return positions; }
  std::vector<Completion> generate(std::span<const Prompt> prompts,
                                   const GenerationOptions& options,
                                   const Listener& /*listener*/) const override {
    asked_with = options;
    std::vector<Completion> written;
    for (const Prompt& prompt : prompts) {
      written.push_back({.text = texts.at(prompt.number), .ending = Completion::Ending::StopToken});
    }
    return written;
  }

  Strings texts;
  std::int64_t positions = 100'000;
  mutable GenerationOptions asked_with;
};

struct PromptWorkspace : Workspace {
  /// `keys` are TOML, and `recipe` is the rest of a recipe.
  template <class Options>
  void read_keys(Options& options, const std::string& keys, const std::string& recipe = {}) const {
    write("keys.toml", std::format("files = \"{}\"\n{}", file, keys));
    write("rest.toml", recipe);
    OptionSet declared = OptionSet::of(options);
    detail::Problems problems;
    declared.read(detail::read_toml("keys.toml"), "[data]", problems);
    declared.run_reviews(detail::read_toml("rest.toml"), problems);
    problems.throw_if_any();
  }

  DataContext context() const {
    return {{[this] { return tokenizer; }}};
  }

  std::shared_ptr<Dataset> prompts(const std::string& rows, const std::string& keys = {}) const {
    if (!rows.empty()) write(file, rows);
    detail::PromptData data;
    read_keys(data, keys);
    data.fit_to({.longest_sample = 2000});
    return data.build(context());
  }

  detail::GeneratedAnswers answers(const std::string& rows, const std::string& keys = {},
                                   const std::string& recipe = {}) const {
    if (!rows.empty()) write(file, rows);
    detail::GeneratedAnswers::Options options;
    read_keys(options, keys, recipe);
    return {options, context()};
  }

  Strings texts_of(const Dataset& data) const { return briefly(data, *tokenizer); }
  Strings asked(const std::string& rows, const std::string& keys = {}) const {
    return texts_of(*prompts(rows, keys));
  }
  static Question question(const Dataset& data, std::int64_t index = 0) {
    return *detail::question_of(whole_batch(data), index);
  }
  void drop_template() { tokenizer = std::make_shared<JsonTokenizer>(byte_tokenizer()); }

  std::string file = "p.jsonl";
  std::shared_ptr<const Tokenizer> tokenizer = std::make_shared<JsonTokenizer>(with_turns());
};

constexpr const char* kSums = R"({"question": "1+1?", "answer": "Two.\n#### 2"}
{"question": "2+2?", "answer": "#### 4"})";

constexpr const char* kCallingChat = R"({"tools": "[{\"name\": \"f\"}]", "conversations": [)"
                                     R"({"from": "human", "value": "Go"},)"
                                     R"({"from": "function_call", "value": "{\"name\": \"f\", )"
                                     R"(\"arguments\": {\"a\": 1}}"},)"
                                     R"({"from": "observation", "value": "7"},)"
                                     R"({"from": "gpt", "value": "Seven"}]})"
                                     "\n";

}  // namespace

TEST_CASE_METHOD(PromptWorkspace, "a prompt is the beginning of the chat that is tuned on") {
  const std::string row = GENERATE(
      R"({"prompt": "Hi", "completion": "Yo"})",
      R"({"instruction": "H", "input": "i", "output": "Yo", "system": "Be"})",
      R"({"prompt": [{"role": "user", "content": "Hi"}],)"
      R"( "completion": [{"role": "assistant", "content": "Yo"}]})",
      R"({"messages": [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"},)"
      R"( {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]})");
  std::string tuned = chats_in(chat_file(row)).at(0);
  std::erase_if(tuned, [](char c) { return c == '[' || c == ']'; });
  CHECK(asked(row).at(0) + "Yo$" == tuned);
  CHECK(question(*prompts(row)).expected == "Yo");
}

TEST_CASE_METHOD(PromptWorkspace, "a text goes through the template if there is one") {
  CHECK(asked(R"({"prompt": "Hi"})") == Strings{"u:Hi$a:"});
  CHECK(asked(R"({"prompt": "Hi"})", "chat = false") == Strings{"Hi"});
  CHECK(asked(kSums, R"(system_prompt = "Add")").at(0) == "s:Add$u:1+1?$a:");
  CHECK(asked(R"({"prompt": "Hi", "system": "Own"})", R"(system_prompt = "Add")") ==
        Strings{"s:Own$u:Hi$a:"});
  drop_template();
  CHECK(asked(kSums).at(0) == "Question: 1+1?\nAnswer:");
  CHECK(detail::with_stop_of(whole_batch(*prompts(kSums)), {}).stop == Strings{"Question:"});
  CHECK(asked(kSums, R"(prompt = "question")").at(0) == "1+1?");
  CHECK_THAT(input_error_of([&] { prompts(kSums, "chat = true"); }),
             ContainsSubstring("no chat template"));
}

TEST_CASE_METHOD(PromptWorkspace, "answers are asked for as the model is tuned") {
  const auto first = [&](const std::string& training) {
    return texts_of(answers(kSums, "", "data.train = " + training)).at(0);
  };
  CHECK(first(R"({type = "chat"})") == "u:1+1?$a:");
  CHECK(first(R"({type = "text"})") == "Question: 1+1?\nAnswer:");
  CHECK(first(R"({type = "mix", sources = [{type = "text"}, {type = "chat"}]})") == "u:1+1?$a:");
  CHECK(first(R"({type = "prompts", chat = false, prompt = "question"})") == "1+1?");
  CHECK(first(R"({type = "prompts", system_prompt = "Add"})") == "s:Add$u:1+1?$a:");
}

TEST_CASE_METHOD(PromptWorkspace, "examples go before a prompt, and are never the row itself") {
  CHECK(asked(kSums, "fewshot = 1\nsystem_prompt = 'Add'").at(0) ==
        "s:Add$u:2+2?$a:#### 4$u:1+1?$a:");
  CHECK(asked(kSums, "fewshot = 1\nchat = false").at(1) ==
        "Question: 1+1?\nAnswer: Two.\n#### 2\n\nQuestion: 2+2?\nAnswer:");
  write("shots.csv", "prompt,answer\n3+3?,6\n");
  CHECK(asked(kSums, "fewshot = 1\nfewshot_files = 'shots.csv'").at(0) == "u:3+3?$a:6$u:1+1?$a:");
  CHECK_THAT(input_error_of([&] { prompts(kSums, "fewshot = 2"); }), ContainsSubstring("fewshot"));
}

TEST_CASE_METHOD(PromptWorkspace, "a reward is shown the whole row, whatever its file") {
  file = "p.csv";
  const Question read = question(*prompts("id,q,label\n7,Why?,0\n", "prompt='q'\nanswer='label'"));
  CHECK(nlohmann::json(read.row) == nlohmann::json{{"id", "7"}, {"q", "Why?"}, {"label", "0"}});
  CHECK(read.expected == "0");
  CHECK(read.prompt.dump() == R"([{"role":"user","content":"Why?"}])");
  CHECK(read.place == "p.csv:2");
#if TACTUS_HAS_PARQUET
  file = source_folder() / "tests/fixtures/arrow/reviews.parquet";
  CHECK(question(*prompts("", "prompt = 'text'")).row.contains("label"));
#endif
}

TEST_CASE_METHOD(PromptWorkspace,
                 "a chat's turns can each be asked for, and are held out together") {
  CHECK(question(*prompts(kCallingChat)).expected == "Seven");
  const auto calls = prompts(kCallingChat, "turns = 'calls'");
  CHECK(calls->size() == 1);
  CHECK(question(*calls).expected["tool_calls"][0]["function"]["name"] == "f");
  CHECK_THAT(texts_of(*calls).at(0),
             ContainsSubstring(R"("name": "f")") && Catch::Matchers::EndsWith("u:Go$a:"));

  std::string chats;
  for (int i = 0; i < 6; ++i) chats += kCallingChat;
  const auto split = detail::hold_out(prompts(chats, "turns = 'all'"), 0.5, detail::SplitBy::Row);
  std::set<std::int64_t> lines;
  for (const SampleOrigin& origin : whole_batch(*split.held_out).origins) lines.insert(origin.line);
  CHECK(split.held_out->size() == 6);
  CHECK(lines.size() == 3);
}

TEST_CASE_METHOD(PromptWorkspace, "a bad row of prompts has its file, line and cause") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>(
      {{R"({"text": "a"})", R"(expected a field "prompt")"},
       {R"({"prompt": " "})", "its prompt is empty"},
       {R"({"prompt": 5})", R"("prompt" is a number)"},
       {R"({"prompt": "a", "images": ["b.png"]})", R"(it has "images")"},
       {R"({"prompt": "a", "input_ids": [1]})", "input_ids"},
       {R"({"prompt": "a", "completion": "b", "label": false})", "bad example"},
       {R"({"messages": [{"role": "assistant", "content": "b"}]})", "no message before"},
       {R"({"prompt": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]})",
        "ends with a turn of the assistant"},
       {R"({"prompt": [{"role": "robot", "content": "a"}]})", "no robots"},
       {R"({"prompt": "a", "documents": ["b"]})", R"(drops the "documents")"},
       {R"({"prompt": ")" + std::string(2000, 'a') + "\"}", "at most 1999 fit"}}));
  CHECK_THAT(input_error_of([&] { prompts("{\"prompt\": \"a\"}\n" + row); }),
             Catch::Matchers::StartsWith("p.jsonl:2: ") && ContainsSubstring(cause));
}

TEST_CASE_METHOD(PromptWorkspace, "long prompts are left out only on request, and are counted") {
  const auto data =
      prompts("{\"prompt\": \"a\"}\n{\"prompt\": \"abcdef\"}", "max_length = 8\ntoo_long = 'skip'");
  CHECK(texts_of(*data) == Strings{"u:a$a:"});
  CHECK(data->source_summaries().at(0).long_rows == 1);
  CHECK(prompts(kSums)->fingerprint() != prompts(kSums, "chat = false")->fingerprint());
}

TEST_CASE_METHOD(PromptWorkspace, "GSM8K's layout is scored by its numbers with no key named") {
  drop_template();
  const detail::GeneratedAnswers benchmark = answers(kSums);
  CHECK(benchmark.score_names() == Strings{"last_number", "ended"});
  ScriptedWriter model;
  model.texts = {" 1 + 1 = 2.", " 5"};
  benchmark.check_model(model);
  Batch batch = whole_batch(benchmark);
  batch.indices = {0, 1};
  const std::vector<RowResult> results = benchmark.score(model, batch);
  CHECK(results.at(0).scores == std::map<std::string, double>{{"last_number", 1}, {"ended", 1}});
  CHECK(results.at(1).scores.at("last_number") == 0);
  CHECK(results[1].expected == "#### 4");
  CHECK(model.asked_with.stop == Strings{"Question:"});
  CHECK(model.asked_with.temperature.value_or(0) == 0);
  CHECK_FALSE(model.asked_with.generation_config);

  model.positions = 10;
  CHECK_THAT(input_error_of([&] { benchmark.check_model(model); }),
             ContainsSubstring("p.jsonl:1: the prompt makes 22 tokens"));
}

TEST_CASE_METHOD(PromptWorkspace, "one odd answer among numbers does not change the scorer") {
  file = "p.csv";
  const std::string rows = "QUESTION,ANSWER\na,1\nb,2\n";
  CHECK(answers(rows).score_names().at(0) == "last_number");
  CHECK_THAT(
      input_error_of([&] { answers(rows + "c,N/A\n"); }),
      ContainsSubstring(R"(p.csv:4: the expected answer "N/A")") && ContainsSubstring("scorers"));
  CHECK(answers(rows + "c,N/A\n", "scorers = 'exact_match'").size() == 3);
}

TEST_CASE_METHOD(PromptWorkspace, "the scorer suits the expected answers, or refuses their row") {
  CHECK(answers(kCallingChat).score_names().at(0) == "tool_call");
  CHECK(question(answers(kCallingChat)).expected.contains("tool_calls"));
  const std::string rows =
      "{\"prompt\": \"a\", \"answer\": 1}\n{\"prompt\": \"b\", \"answer\": \"c\"}";
  CHECK(answers(rows).score_names().at(0) == "exact_match");
  CHECK_THAT(input_error_of(
                 [&] { answers(rows, "scorers = 'last_number'").check_model(ScriptedWriter()); }),
             ContainsSubstring("p.jsonl:2") && ContainsSubstring("has no number"));
  CHECK_THAT(input_error_of([&] { answers(rows, "scorers = 'jsno'"); }),
             ContainsSubstring(R"(did you mean "json")"));
  CHECK_THAT(input_error_of([&] { answers(rows, "scorers = 'json'\npattern = 'a'"); }),
             ContainsSubstring("no effect"));
}

}  // namespace tactus::test
