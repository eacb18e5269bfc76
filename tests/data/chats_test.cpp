#include "text/chats/chats.h"

#include "support/chats.h"
#include "tactus/core/log.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/data/text_dataset.h"
#include "text/store/corpus.h"

namespace tactus::test {
namespace {

constexpr const char* kTwoAnswers =
    R"({"messages": [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"},)"
    R"( {"role": "user", "content": "3"}, {"role": "assistant", "content": "4"}]})";

}  // namespace

TEST_CASE_METHOD(Workspace, "only the answers of a chat have labels") {
  const auto [row, expected] = GENERATE(table<std::string, std::string>({
      {kTwoAnswers, "u:1$a:[2$]u:3$a:[4$]"},
      {R"({"prompt": "é", "completion": "東", "messages": null})", "u:é$a:[東$]"},
      {R"({"prompt": [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"},)"
       R"( {"role": "user", "content": "3"}], "completion": [{"role": "assistant", "content": "4"}]})",
       "u:1$a:2$u:3$a:[4$]"},
      {R"({"tools": [{"z": 1, "a": 2}], "messages": [{"role": "user", "content": "1"},)"
       R"( {"role": "assistant", "content": null, "tool_calls": [{"name": "f"}]}]})",
       R"([{"z": 1, "a": 2}]u:1$a:[f{}$])"},
  }));
  CHECK(chats_in(chat_file(row)) == Strings{expected});
}

TEST_CASE_METHOD(Workspace, "answers are found although the tokenizer changes the text") {
  const TextDatasetOptions options = chat_file(R"({"prompt": "ﬁ ＡＢＣ", "completion": "7"})");
  CHECK(chats_in(options, with_turns(golden_tokenizer("qwen"))) == Strings{"u:fi abc$a:[7$]"});
}

TEST_CASE_METHOD(Workspace, "without a template, a prompt and its completion are joined") {
  const TextDatasetOptions options = chat_file(R"({"prompt": "the", "completion": "\ncat"})");
  CHECK(chats_in(options, byte_tokenizer()) == Strings{"the[\ncat$]"});
  CHECK(chats_in(options, golden_tokenizer("llama")) == Strings{"<s> the[\ncat$]"});
  CHECK_THAT(input_error_of([] { chats_in(chat_file(kTwoAnswers), byte_tokenizer()); }),
             ContainsSubstring("c.jsonl:1: the tokenizer has no chat template"));
}

TEST_CASE_METHOD(Workspace, "chats whose answer is cut away are counted at every start") {
  TextDatasetOptions options = chat_file(R"({"prompt": "1", "completion": "2"}
{"prompt": "1", "completion": "234"}
{"prompt": "12345", "completion": "6"})");
  options.max_length = 8;
  for (const char* const file : {"first.log", "second.log"}) {
    detail::LogFile log;
    log.open(file);
    CHECK(chats_in(options) == Strings{"u:1$a:[2$]", "u:1$a:[23]"});
    CHECK_THAT(contents_of(file),
               ContainsSubstring("c.jsonl:2: a max_length of 8 cuts away") &&
                   ContainsSubstring("2 of 3 chats, and 1 with nothing left to predict is left"));
  }
  options.too_long = TooLong::Skip;
  CHECK(chats_in(options) == Strings{"u:1$a:[2$]"});
  options.too_long = TooLong::Split;
  CHECK_THAT(input_error_of([&] { chats_in(options); }), ContainsSubstring("cannot be split"));
}

TEST_CASE_METHOD(Workspace, "a bad chat gets its file, its line and the cause") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>({
      {R"({"messages": [)", "bad JSON"},
      {R"("hello")", "it is a string"},
      {R"({"question": "a", "answer": "b"})", R"(it has "question", "answer")"},
      {R"({"input": "", "output": "a"})", "it has no question"},
      {R"({"messages": []})", "has no messages"},
      {R"({"messages": "a"})", "expected a list of messages"},
      {R"({"messages": ["a"]})", R"(message 1 in "messages" is a string)"},
      {R"({"messages": [{"from": "human"}]})",
       R"("content" of message 1 in "messages" is missing)"},
      {R"({"messages": [{"role": "user", "content": [1]}]})", "has no text"},
      {R"({"messages": [{"role": "Ann", "content": "a"}]})", R"(its roles are "Ann")"},
      {R"({"prompt": "a"})", R"(no "completion")"},
      {R"({"prompt": "a", "completion": 4})", R"("completion" is a number)"},
      {R"({"prompt": "a", "completion": "b", "tools": "c"})", R"("tools" is a string)"},
      {R"({"prompt": [{"role": "robot", "content": "a"}], "completion": "b"})", "no robots"},
  }));
  const TextDatasetOptions options = chat_file(kTwoAnswers + ("\n\n" + row));
  CHECK_THAT(input_error_of([&] { chats_in(options); }),
             ContainsSubstring("c.jsonl:3: ") && ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "chats are refused for a model that does not write") {
  const Targets targets = GENERATE(Targets::None, Targets::Class);
  CHECK_THAT(input_error_of([&] { TextDataset(chat_file(kTwoAnswers), with_turns(), targets); }),
             ContainsSubstring("causal_lm"));
}

TEST_CASE_METHOD(Workspace, "text that is mixed with chats is predicted whole") {
  write("a.txt", "abc");
  const MixedDatasetOptions options{
      .sources = {{chat_file(R"({"prompt": "1", "completion": "2"})")}, {{.files = {"a.txt"}}}}};
  const JsonTokenizer tokenizer = with_turns();
  CHECK(briefly(MixedDataset(options, tokenizer, Targets::NextToken), tokenizer) ==
        Strings{"u:1$a:[2$]", "[abc$]"});
}

TEST_CASE_METHOD(Workspace, "a vocabulary is learnt from what is said in chats") {
  CHECK(detail::learnt_from({chat_file(kTwoAnswers)}, sample_builder(Targets::NextToken)->traits(),
                            "the last", [](const Strings& texts) { return texts.back(); }) == "4");
}

TEST_CASE_METHOD(Workspace, "the prompt of a chat leaves out its last answer") {
  const JsonTokenizer tokenizer = with_turns();
  const auto chat_template = detail::ChatTemplate::of(tokenizer.files());
  REQUIRE(chat_template);
  const auto prompt_of = [&](const std::string& text, bool is_chat = true) {
    Row row{.file = std::make_shared<std::string>("rows"), .line = 7, .is_chat = is_chat};
    row.texts.emplace_back(text);
    return tokenizer.decode(detail::chat_prompt(row, *chat_template, tokenizer));
  };
  const std::string expected = "u:1<|endoftext|>a:";
  CHECK(prompt_of("1", false) == expected);
  CHECK(prompt_of(R"({"prompt": "1"})") == expected);
  CHECK(prompt_of(R"({"prompt": "1", "completion": "2"})") == expected);
  CHECK(prompt_of(R"({"messages": [{"role": "user", "content": "1"}]})") == expected);
  CHECK(prompt_of(kTwoAnswers) == expected + "2<|endoftext|>u:3<|endoftext|>a:");
  CHECK_THAT(input_error_of([&] { prompt_of("{}"); }), ContainsSubstring("rows:7: expected"));
}

}  // namespace tactus::test
