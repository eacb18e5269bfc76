#include "support/chats.h"
#include "tactus/core/log.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "chats are read in the layouts that they ship in") {
  const auto [row, expected] = GENERATE(table<std::string, std::string>({
      {R"({"id": 3, "conversations": [{"from": "system", "value": "0"},)"
       R"( {"from": "Human", "value": "1"}, {"from": "gpt", "value": "2"}]})",
       "s:0$u:1$a:[2$]"},
      {R"({"conversations": {"from": ["user", "model"], "value": ["1", "2"]}})", "u:1$a:[2$]"},
      {R"({"instruction": "1", "input": "", "output": "2", "prompt": "### 1 2"})", "u:1$a:[2$]"},
      {R"({"instruction": "3", "input": "4", "output": "5", "system": "0", "history": [["1", "2"]]})",
       "s:0$u:1$a:[2$]u:3\n4$a:[5$]"},
      {R"({"prompt": "1", "completion": [{"role": "user", "content": "1"},)"
       R"( {"role": "assistant", "content": "2", "tool_calls": []}]})",
       "u:1$a:[2$]"},
      {R"({"instruction": "1", "context": "2", "response": "3"})", "u:1\n2$a:[3$]"},
      {R"({"input": "1", "output": "2", "system_prompt": "0"})", "s:0$u:1$a:[2$]"},
      {R"({"system": "0", "messages": [{"role": "user", "content": "1"}], "output": "2"})",
       "s:0$u:1$a:[2$]"},
      {R"({"system": "0", "prompt": [{"role": "system", "content": "0"},)"
       R"( {"role": "user", "content": "1"}], "completion": "2"})",
       "s:0$u:1$a:[2$]"},
      {R"({"prompt": [{"role": "user", "content": [{"type": "text", "text": "1"}, "2"]}],)"
       R"( "completion": {"role": "assistant", "content": [{"type": "output_text", "text": "3"}]}})",
       "u:12$a:[3$]"},
      {R"({"messages": "[{\"role\": \"user\", \"content\": \"1\"},)"
       R"( {\"role\": \"assistant\", \"content\": \"2\"}]", "tools": ""})",
       "u:1$a:[2$]"},
      {R"({"prompt": "[{\"role\": \"user\", \"content\": \"1\"}]", "completion": "[{\"a\": 2}]"})",
       R"(u:1$a:[[{"a": 2}]$])"},
      {R"({"tools": "[{\"name\": \"f\"}]", "conversations": [{"from": "human", "value": "1"},)"
       R"( {"from": "gpt", "value": "2"},)"
       R"( {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\": 3}}"},)"
       R"( {"from": "observation", "value": {"y": 4}}, {"from": "gpt", "value": "5"}]})",
       R"([{"name": "f"}]u:1$a:[2f{"x": 3}$]t:{"y":4}$a:[5$])"},
      {R"({"prompt": "1", "completion": [{"role": "assistant", "content": null,)"
       R"( "function_call": {"name": "f", "arguments": "{\"x\":\"y\"}"}}]})",
       R"(u:1$a:[f{"x": "y"}$])"},
  }));
  CHECK(chats_in(chat_file(row)) == Strings{expected});
}

TEST_CASE_METHOD(Workspace, "of two fields that disagree, neither is passed over") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>(
      {{R"({"messages": [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}],)"
        R"( "completion": "3"})",
        "is not the last answer"},
       {R"({"instruction": "1", "prompt": "2", "output": "3"})", "a different \"prompt\""}}));
  const TextDatasetOptions options = chat_file(row);
  CHECK_THAT(input_error_of([&] { chats_in(options); }), ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "a turn of weight 0 is read but not learnt") {
  const std::string off = GENERATE(R"("weight": 0)", R"("train": false)", R"("loss_weight": 0.0)");
  const std::string source = GENERATE(
      kTurns,
      "{% for m in messages %}{{ m.role[0] }}:{% if m.role == 'user' %}{{ m.content + eos_token }}"
      "{% else %}{% generation %}{{ m.content }}{% endgeneration %}"
      "{% generation %}{{ eos_token }}{% endgeneration %}{% endif %}{% endfor %}");
  const TextDatasetOptions options = chat_file(
      R"({"messages": [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"},)"
      R"( {"role": "user", "content": "3"}, {"role": "assistant", "content": "4", )" +
      off +
      R"(}, {"role": "user", "content": "5"}, {"role": "assistant", "content": "6", "weight": 1}]})");
  CHECK(chats_in(options, with_turns(byte_tokenizer(), source)) ==
        Strings{"u:1$a:[2$]u:3$a:4$u:5$a:[6$]"});
}

TEST_CASE_METHOD(Workspace, "a bad example is counted, and never learnt") {
  const std::string mark =
      GENERATE(R"("label": false)", R"("label": "False")", R"("kto_tag": 0)", R"("weight": 0)");
  const std::string bad = R"({"prompt": "1", "completion": "bad", )" + mark + "}\n";
  detail::LogFile log;
  log.open("log");
  CHECK(chats_in(chat_file(bad + R"({"prompt": "1", "completion": "2", "label": true}
{"prompt": "3", "completion": "4", "label": "geography"})")) ==
        Strings{"u:1$a:[2$]", "u:3$a:[4$]"});
  CHECK_THAT(contents_of("log"), ContainsSubstring("1 of 3 chats are left out"));
  CHECK_THAT(input_error_of([&] { chats_in(chat_file(bad), byte_tokenizer()); }),
             ContainsSubstring("all its chats are marked as bad"));
}

TEST_CASE_METHOD(Workspace, "a key that cannot be honoured in a chat is refused by name") {
  const auto [fields, cause] = GENERATE(table<std::string, std::string>({
      {R"("chosen": "a", "rejected": "b")", R"(a preference, with a "rejected" answer)"},
      {R"("completion": "a", "label": 0)", R"(its "label" is 0)"},
      {R"("completion": "a", "weight": 0.5)", R"(its "weight" is 0.5)"},
      {R"("completion": "a", "images": ["a.png"])", R"(it has "images")"},
      {R"("completions": ["a"], "labels": [false])", R"(from its "labels")"},
      {R"("completion": "a", "chat_template_kwargs": {"chat_template": "b"})", "no variable"},
      {R"("completion": {"role": "assistant", "content": "a", "weight": 2})", "expected 0 or 1"},
      {R"("completion": {"role": "assistant", "content": "a", "train_detail": [1]})",
       "train_detail"},
      {R"("completion": {"role": "assistant", "content": [{"type": "image"}]})", R"(type "image")"},
      {R"("completion": {"role": "assistant", "content": [{"text": "a", "train": false}, "b"]})",
       "different weights"},
      {R"("completion": {"from": "function_call", "value": "f"})", "has no JSON"},
      {R"("system": "a", "messages": [{"role": "system", "content": "b"}])",
       R"(different "system")"},
  }));
  CHECK_THAT(input_error_of([&] { chats_in(chat_file(R"({"prompt": "1", )" + fields + "}")); }),
             ContainsSubstring("c.jsonl:1: ") && ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "a recipe names the columns of a chat") {
  TextDatasetOptions options = chat_file(
      R"({"rule": "0", "q": "1", "a": {"best": "2"}, "chosen": "3", "rejected": "4", "log": [)"
      R"({"role": "user", "content": "5"}, {"role": "assistant", "content": "6"}]})");
  options.chat = {.prompt = "q", .completion = "a.best", .system = "rule"};
  CHECK(chats_in(options) == Strings{"s:0$u:1$a:[2$]"});
  options.chat = {.prompt = "q", .completion = "chosen"};
  CHECK(chats_in(options) == Strings{"u:1$a:[3$]"});
  options.chat = {.messages = "log"};
  CHECK(chats_in(options) == Strings{"u:5$a:[6$]"});

  const auto error_with = [&](const ChatColumns& columns) {
    options.chat = columns;
    return input_error_of([&] { chats_in(options); });
  };
  CHECK_THAT(error_with({.messages = "logs"}),
             ContainsSubstring(R"(:1: the record has no field "logs")"));
  CHECK_THAT(error_with({.messages = "log", .system = "rules"}),
             ContainsSubstring("no record has"));
  CHECK_THAT(error_with({.prompt = "q", .completion = "rejected"}), ContainsSubstring("bad side"));
}

TEST_CASE_METHOD(Workspace, "chats are read from a table by its header") {
  write("a.csv",
        "id;Question;answer;system;label\n1;\"1;\n2\";3;0;TRUE\n2;4;bad;;FALSE\n3;5;6;;\n");
  const TextDatasetOptions options{.files = {"a.csv"},
                                   .format = FileFormat::Chat,
                                   .chat = {.prompt = "question", .completion = "answer"}};
  CHECK(chats_in(options) == Strings{"s:0$u:1;\n2$a:[3$]", "u:5$a:[6$]"});
  write("b.csv", R"(messages
"[{""role"": ""user"", ""content"": ""1""}, {""role"": ""assistant"", ""content"": ""2""}]")");
  CHECK(chats_in({.files = {"b.csv"}, .format = FileFormat::Chat}) == Strings{"u:1$a:[2$]"});
}

TEST_CASE_METHOD(Workspace, "a row's arguments reach the template") {
  const JsonTokenizer tokenizer = with_turns(
      byte_tokenizer(),
      std::string("{{ enable_thinking }}{{ documents[0].text if documents }} ") + kTurns);
  CHECK(
      chats_in(
          chat_file(
              R"({"prompt": "1", "completion": "2", "chat_template_kwargs": {"enable_thinking": false}}
{"prompt": "1", "completion": "2", "chat_template_kwargs": "{\"enable_thinking\": true}"}
{"prompt": "1", "completion": "2", "documents": ["d"]})"),
          tokenizer) == Strings{"False u:1$a:[2$]", "True u:1$a:[2$]", "d u:1$a:[2$]"});
}

TEST_CASE_METHOD(Workspace, "chats in Parquet may be of its JSON type, and be marked as bad") {
  const TextDatasetOptions options{
      .files = {source_folder() / "tests/fixtures/arrow/json_chats.parquet"},
      .format = FileFormat::Chat,
      .chat = {.messages = "turns"}};
  CHECK(chats_in(options) == Strings{R"(u:1$a:[f{"x": null}$])"});
}

TEST_CASE_METHOD(Workspace, "a run of the first release keeps its chats as they were read then") {
  TextDatasetOptions options =
      chat_file(R"({"system": "0", "label": false, "messages": [{"role": "human", "content": "1"},)"
                R"( {"role": "assistant", "content": "2", "weight": 0}]})");
  options.is_verbatim = true;
  CHECK(chats_in(options) == Strings{"h:1$a:[2$]"});
}

TEST_CASE_METHOD(Workspace, "a text that spells its start or end token gets no second one") {
  const JsonTokenizer llama = golden_tokenizer("llama");
  const auto ids_in = [](const TextDatasetOptions& options, const Tokenizer& tokenizer,
                         Targets targets = Targets::NextToken) {
    return whole_batch(TextDataset(options, tokenizer, targets)).ids_of(0);
  };
  const std::vector<TokenId> spelt = llama.encode("<s>the cat</s>");
  write("t.jsonl", R"({"text": "<s>the cat</s>"})");
  TextDatasetOptions options{.files = {"t.jsonl"},
                             .layout = GENERATE(TextLayout::Windows, TextLayout::Lines),
                             .format = FileFormat::JsonLines};
  CHECK(ids_in(options, llama) == spelt);
  CHECK(ids_in(chat_file(R"({"prompt": "<s>the", "completion": " cat</s>"})"), llama) == spelt);

  const JsonTokenizer roberta = golden_tokenizer("roberta");
  write("u.jsonl", R"({"text": "<s>the cat"})");
  CHECK(ids_in({.files = {"u.jsonl"}, .layout = options.layout, .format = FileFormat::JsonLines},
               roberta, Targets::None) == roberta.encode("<s>the cat</s>"));

  options.is_verbatim = true;
  CHECK(ids_in(options, llama).size() == spelt.size() + 2);
}

}  // namespace tactus::test
