#include <format>

#include "support/chats.h"

namespace tactus::test {
namespace {

constexpr const char* kCallingChat =
    R"({"tools": [{"name": "f", "description": "d"}], "messages": [)"
    R"({"role": "system", "content": "4"}, {"role": "user", "content": "1"},)"
    R"( {"role": "assistant", "content": null, "reasoning": "2",)"
    R"( "tool_calls": [{"name": "f", "arguments": "{\"x\":3}"}]},)"
    R"( {"role": "tool", "content": "4"}, {"role": "assistant", "content": "4"}]})";

/// A template of the same shape as kTurns, which writes `turn` for each message `m`.
JsonTokenizer writing(const std::string& turn, const std::string& head = "") {
  return with_turns(byte_tokenizer(),
                    head + "{% for m in messages %}{{ m.role[0] }}:" + turn +
                        "{{ eos_token }}{% endfor %}{{ 'a:' if add_generation_prompt }}");
}

}  // namespace

TEST_CASE_METHOD(Workspace, "a template that drops a part of a chat is refused") {
  const auto [hidden, part] = GENERATE(table<std::string, std::string>({
      {"tools", R"(the "tools")"},
      {"system", R"(the text of message 1 ("system"))"},
      {"tool", R"(the text of message 4 ("tool"))"},
      {"reasoning", "the reasoning of message 3"},
      {"name", "the tool call of message 3"},
      {"arguments", "the tool call of message 3"},
  }));
  const JsonTokenizer tokenizer = writing(
      "{{ m.reasoning if hidden != 'reasoning' }}{{ m.content if m.content and m.role != hidden }}"
      "{% for c in m.tool_calls %}{{ c.name if hidden != 'name' }}"
      "{{ c.arguments | tojson if hidden != 'arguments' }}{% endfor %}",
      "{% set hidden = '" + hidden + "' %}{{ tools if hidden != 'tools' }}");
  CHECK_THAT(input_error_of([&] { chats_in(chat_file(kCallingChat), tokenizer); }),
             ContainsSubstring("c.jsonl:1: the chat template drops " + part) &&
                 ContainsSubstring(R"(tokenizer.template = "chatml")"));
}

TEST_CASE_METHOD(Workspace, "reasoning is learnt, or the chat is refused") {
  const std::string rows =
      R"({"messages": [{"role": "user", "content": "1"},)"
      R"( {"role": "assistant", "content": "<think>2</think>3"}, {"role": "user", "content": "4"},)"
      R"( {"role": "assistant", "content": "<think>5</think>6"}]})";
  const std::string cut = "m.content.split('</think>') | last";
  CHECK(chats_in(chat_file(rows), writing("{{ m.content if loop.last else " + cut + " }}")) ==
        Strings{"u:1$a:3$u:4$a:[<think>5</think>6$]", "u:1$a:[<think>2</think>3$]"});
  CHECK_THAT(input_error_of([&] { chats_in(chat_file(rows), writing("{{ " + cut + " }}")); }),
             ContainsSubstring("drops the reasoning of message 4"));
  const JsonTokenizer unmarked = writing(
      "{{ m.content[:-1] }}{% if m.role == 'assistant' %}{% generation %}{{ m.content[-1] }}"
      "{% endgeneration %}{% else %}{{ m.content[-1] }}{% endif %}");
  CHECK_THAT(input_error_of([&] { chats_in(chat_file(rows), unmarked); }),
             ContainsSubstring("drops the reasoning of message 4"));
}

TEST_CASE_METHOD(Workspace, "a template may trim, escape and change the case of what it writes") {
  CHECK(chats_in(chat_file(R"({"prompt": " a\n", "completion": " b\"c "})"),
                 writing("{{ m.content | trim | upper | tojson }}")) ==
        Strings{R"(u:"A"$a:["B\"C"$])"});
}

TEST_CASE_METHOD(Workspace, "reasoning, tools and calls take the form that a template can write") {
  const auto [arguments, written] = GENERATE(table<std::string, std::string>({
      {"c.function.arguments | tojson", R"({"x": 3})"},
      {"'' + c.function.arguments", R"({"x":3})"},
      {"c.function.arguments", R"({"x":3})"},
  }));
  const JsonTokenizer tokenizer = writing(
      "{{ m.thinking }}{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name }}{{ " +
          arguments + " }}{% endfor %}",
      "{% for t in tools or [] %}{{ t.function.name + t.function.description }} {% endfor %}");
  const Strings expected = {"fd s:4$u:1$a:[2f" + written + "$]t:4$a:[4$]"};
  CHECK(chats_in(chat_file(kCallingChat), tokenizer) == expected);

  nlohmann::ordered_json record = nlohmann::ordered_json::parse(kCallingChat);
  record["messages"][2]["tool_calls"][0]["arguments"] = {{"x", 3}};
  CHECK(chats_in(chat_file(record.dump()), tokenizer) == expected);
}

TEST_CASE_METHOD(Workspace, "a template that reads only parts gets them") {
  CHECK(chats_in(chat_file(R"({"prompt": "1", "completion": "2"})"),
                 writing("{% for part in m.content %}{{ part.text }}{% endfor %}")) ==
        Strings{"u:1$a:[2$]"});
}

TEST_CASE_METHOD(Workspace, "the bundled ChatML writes tools, calls, results and reasoning") {
  CHECK(chats_in(chat_file(kCallingChat), byte_tokenizer().with_chat_template("chatml")) ==
        Strings{R"(<|im_start|>system
4

These tools are at your disposal.
<tools>
{"name": "f", "description": "d"}
</tools>
To use one, write its "name" and "arguments" as JSON between <tool_call> and </tool_call>.<|im_end|>
<|im_start|>user
1<|im_end|>
<|im_start|>assistant
[<think>
2
</think>

<tool_call>
{"name": "f", "arguments": {"x":3}}
</tool_call><|im_end|>]
<|im_start|>tool
4<|im_end|>
<|im_start|>assistant
[4<|im_end|>]
)"});
  CHECK_THAT(
      chats_in(chat_file(kCallingChat), golden_tokenizer("llama").with_chat_template("chatml"))[0],
      Catch::Matchers::StartsWith("<s>"));
}

TEST_CASE_METHOD(Workspace, "a chat of very many turns is read or refused at once") {
  const auto chat_of = [](int answers) {
    std::string turns;
    for (int i = 0; i < answers; ++i) {
      turns += R"(,{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"})";
    }
    return chat_file(std::format(R"({{"messages": [{}]}})", turns.substr(1)));
  };
  CHECK_THAT(input_error_of([&] { chats_in(chat_of(5001)); }),
             ContainsSubstring("c.jsonl:1: the chat has more than 10,000 messages"));
  CHECK_THAT(input_error_of([&] { chats_in(chat_of(4000)); }),
             ContainsSubstring("finding the 4000 answers of this chat would take more than"));
}

}  // namespace tactus::test
