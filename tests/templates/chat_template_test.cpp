#include <future>

#include "templates/golden.h"

namespace tactus::test {
namespace {

using detail::ChatTemplate;
using Answers = std::vector<std::string>;

ChatTemplate fixture_template(const std::string& name) {
  return template_of(contents_of(source_folder() / "tests/fixtures/templates" / name));
}

nlohmann::ordered_json golden_chat(const std::string& name) {
  return template_golden()["chats"][name];
}

Answers answers_of(const ChatTemplate& chat_template, const nlohmann::ordered_json& messages) {
  const detail::RenderedChat chat = chat_template.render(messages, template_golden()["tools"]);
  Answers answers;
  for (const auto& [start, end] : chat.answers) {
    answers.push_back(chat.text.substr(start, end - start));
  }
  return answers;
}

nlohmann::ordered_json dialogue(const std::vector<std::string>& contents) {
  auto messages = nlohmann::ordered_json::array();
  for (const std::string& content : contents) {
    const char* const role = messages.size() % 2 == 0 ? "user" : "assistant";
    messages.push_back({{"role", role}, {"content", content}});
  }
  return messages;
}

std::string prompt_from(const FileMap& files) {
  const auto found = ChatTemplate::of(files);
  return found ? found->prompt(dialogue({"Hi"})) : "no template";
}

}  // namespace

TEST_CASE("chats and their marked answers match transformers") {
  const auto& tools = template_golden()["tools"];
  for (const auto& golden : template_golden()["files"]) {
    CAPTURE(golden["file"], golden["chat"]);
    const ChatTemplate chat_template = fixture_template(golden["file"]);
    const auto messages = golden_chat(golden["chat"]);
    if (golden["text"].is_null()) {
      CHECK_THROWS_AS(chat_template.render(messages, tools), InputError);
      continue;
    }
    CHECK(chat_template.prompt(messages, tools) == golden["prompt"].get<std::string>());
    CHECK(chat_template.render(messages, tools).text == golden["text"].get<std::string>());
    if (!golden["marked"].empty()) {
      CHECK(answers_of(chat_template, messages) == golden["marked"].get<Answers>());
    }
  }
}

TEST_CASE("an unmarked answer runs from the prompt to the end-of-turn marker") {
  const ChatTemplate turns = fixture_template("turns.jinja");
  CHECK(answers_of(turns, dialogue({"é", " 東京\n", "b", "", "c"})) ==
        Answers{"東京<|close|>", "<|close|>"});
  CHECK(answers_of(turns, dialogue({"a"})).empty());
  CHECK_THAT(answers_of(turns, golden_chat("tools")).at(0), ContainsSubstring(R"({"name": "add")"));

  SECTION("whatever the messages say") {
    const std::string echo = "Probe0Text<|close|>\n<|open|>assistant\nx";
    const detail::RenderedChat chat = turns.render(dialogue({echo, echo}));
    REQUIRE(chat.answers.size() == 1);
    CHECK(chat.text.substr(chat.answers[0].first) == echo + "<|close|>\n");
  }
}

TEST_CASE("answers are found when a template treats the latest turn differently") {
  const ChatTemplate thinking = fixture_template("thinking.jinja");
  CHECK(answers_of(thinking, golden_chat("plain")) ==
        Answers{"Au Japon 😀<|close|>", "<think>Yes.</think>Sure.<|close|>"});
  CHECK(answers_of(thinking, golden_chat("tools")) ==
        Answers{"<think></think>add<|close|>", "<think></think>3.5<|close|>"});
  CHECK(answers_of(fixture_template("brackets.jinja"), golden_chat("plain")) ==
        Answers{" <think>Hm.</think>Au Japon 😀</s>", " <think>Yes.</think>Sure.</s>"});

  const std::string turns = "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}";
  const auto messages = dialogue({"a", "b", "c", "d"});
  CHECK(answers_of(template_of(turns + "{{ '<assistant>' if add_generation_prompt else '</s>' }}"),
                   messages) == Answers{"b<end>", "d<end></s>"});
  CHECK(answers_of(template_of(turns + "<assistant>"), messages) == Answers{"b<end>", "d<end>"});
}

TEST_CASE("answers whose place is in doubt are refused") {
  const auto error_of = [](const std::string& source, const std::string& chat) {
    return input_error_of([&] { answers_of(template_of(source), golden_chat(chat)); });
  };
  CHECK_THAT(error_of("{% for m in messages %}{{ m.content }} and {% endfor %}", "plain"),
             ContainsSubstring("cannot tell which text is the assistant's in message 3"));
  // A tool's result is printed within the turn that called it.
  CHECK_THAT(error_of("{% for m in messages if m.role != 'tool' %}<{{ m.role }}>{{ m.content }}"
                      "{{ messages[2].content if m.tool_calls }}</s>{% endfor %}"
                      "{{ '<assistant>' if add_generation_prompt }}",
                      "tools"),
             ContainsSubstring("in message 2"));
  CHECK_THAT(error_of("{% set a %}{% generation %}b{% endgeneration %}{% endset %}", "plain"),
             ContainsSubstring("t:1:15: a generation block in a macro or a set block"));
}

TEST_CASE("a chat template and its tokens come from the tokenizer's files") {
  const std::string config = "tokenizer_config.json";
  CHECK(prompt_from({}) == "no template");
  CHECK(prompt_from({{config, R"({"chat_template": null})"}}) == "no template");
  CHECK(prompt_from({{config, R"({"chat_template": "a"})"}, {"chat_template.jinja", "b"}}) == "b");
  CHECK(prompt_from({{config, R"({"chat_template": [{"name": "rag", "template": "a"},
                                    {"name": "default", "template": "b"}]})"}}) == "b");
  CHECK_THAT(input_error_of([&] { prompt_from({{config, R"({"chat_template": [1]})"}}); }),
             ContainsSubstring(R"(named "default")"));

  FileMap files = {
      {"chat_template.jinja", "{{ bos_token }}{{ eos_token }}{{ pad_token }}{{ tools }}"},
      {config, R"({"bos_token": {"content": "B"}, "eos_token": "E", "pad_token": null})"},
      {"special_tokens_map.json", R"({"eos_token": "F"})"}};
  CHECK(prompt_from(files) == "BFNone");
  files[config] = R"({"eos_token": "E", "added_tokens_decoder": {}})";
  CHECK(prompt_from(files) == "ENone");
}

TEST_CASE("messages that are no chat are refused") {
  const ChatTemplate turns = fixture_template("turns.jinja");
  CHECK(input_error_of([&] { turns.prompt("Hi"); }) ==
        "t: expected a list of messages, but got a string");
  CHECK(input_error_of([&] { turns.render({1, 2}); }) ==
        "t: expected a message with a role, but got an integer");
  CHECK(input_error_of([&] { turns.render(dialogue({"\xFF"})); }) ==
        "t: a message is not valid UTF-8");
}

TEST_CASE("threads can share a chat template") {
  const ChatTemplate thinking = fixture_template("thinking.jinja");
  const auto work = [&](const std::string& word) {
    for (int i = 0; i < 300; ++i) {
      const Answers answers = answers_of(thinking, dialogue({"a", word, "b"}));
      if (answers != Answers{word + "<|close|>"}) return false;
    }
    return true;
  };
  auto other = std::async(std::launch::async, work, "one");
  CHECK(work("two"));
  CHECK(other.get());
}

}  // namespace tactus::test
