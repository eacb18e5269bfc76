#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <format>

#include "support/chats.h"
#include "support/tables.h"
#include "text_models/conversation.h"

namespace tactus::test {
namespace {

// Programs that start in its scope read this file.
class StandardInput {
 public:
  explicit StandardInput(const fs::path& file) {
    const int opened = open(file.c_str(), O_RDONLY | O_NOCTTY);
    REQUIRE(opened >= 0);
    dup2(opened, STDIN_FILENO);
    close(opened);
  }
  StandardInput(const StandardInput&) = delete;
  StandardInput& operator=(const StandardInput&) = delete;
  ~StandardInput() {
    dup2(own_, STDIN_FILENO);
    close(own_);
  }

 private:
  int own_ = dup(STDIN_FILENO);
};

// The folder `model` has a decoder that is all but untrained, and never stops by itself.
struct ChatProject : Workspace {
  static void make_model(std::int64_t context, const std::string& chat_template = kTurns) {
    write("corpus.txt", small_corpus(60));
    write("turns.jinja", chat_template);
    write("recipe.toml",
          std::format(R"(run = {{dir = "run", device = "cpu"}}
tokenizer = {{type = "bpe", vocab_size = 300{}}}
data.train = {{type = "text", files = ["corpus.txt"], max_length = 32, held_out = 0}}
train = {{max_duration = "1ba", batch_size = 2}}
[model]
type = "causal_lm"
family = "llama"
num_hidden_layers = 2
hidden_size = 32
num_attention_heads = 4
intermediate_size = 48
initializer_range = 0.3
max_position_embeddings = {}
)",
                      chat_template.empty() ? "" : R"(, template = "turns.jinja")", context));
    train();
    REQUIRE(run_tactus({"convert", "run", "model"}).status == 0);
    write("model/generation_config.json", R"({"min_new_tokens": 1000000})");
  }

  static Outcome chat(const std::string& input, const Strings& flags = {}) {
    write("input.txt", input);
    const StandardInput redirected("input.txt");
    return run_tactus(Strings{"chat", "model"} + flags);
  }

  static std::vector<nlohmann::json> answers_in(const std::string& out) {
    std::vector<nlohmann::json> answers;
    for (const std::string& line : detail::split(detail::trim(out), '\n')) {
      answers.push_back(nlohmann::json::parse(line));
    }
    return answers;
  }

  OnCpuOnly cpu;
};

}  // namespace

TEST_CASE_METHOD(ChatProject, "each turn of a chat is what generate writes for the chat so far") {
  make_model(512);
  const Strings flags = {"--system=Be brief", "--max-new-tokens=6", "--temperature=1", "--seed=3"};
  const Outcome outcome =
      chat("the cat\n\na dog\\\nsees\r\nthe bird\n/clear\na fish\n/exit\nunread",
           flags + Strings{"--json"});
  INFO(outcome.err);
  const std::vector<nlohmann::json> answers = answers_in(outcome.out);
  REQUIRE(answers.size() == 4);

  const Strings said = {"the cat", "a dog\nsees", "the bird", "a fish"};
  nlohmann::json messages = nlohmann::json::array();
  std::string chats;
  for (std::size_t i = 0; i < said.size(); ++i) {
    if (i == 3) messages.clear();
    messages.push_back({{"role", "user"}, {"content", said[i]}});
    chats += nlohmann::json{{"messages", messages}}.dump() + "\n";
    messages.push_back({{"role", "assistant"}, {"content", answers[i]["text"]}});
  }
  write("chats.jsonl", chats);
  const std::vector<nlohmann::json> fresh =
      json_lines_of("generate", Strings{"model", "--input=chats.jsonl"} + flags);
  for (std::size_t i = 0; i < said.size(); ++i) CHECK(answers[i]["ids"] == fresh.at(i)["ids"]);
  CHECK(answers[1]["cached_tokens"] >= answers[0]["prompt_tokens"].get<int>() - 1);
  CHECK(answers[2]["cached_tokens"] >= answers[1]["prompt_tokens"].get<int>() - 1);
}

TEST_CASE_METHOD(ChatProject, "a chat forgets its oldest turns when the context is full") {
  make_model(64);
  std::string input;
  for (int i = 0; i < 6; ++i) input += "the cat sees a dog\n";
  const Outcome outcome = chat(input + std::string(200, '#'), {"--max-new-tokens=6", "--json"});
  CHECK(answers_in(outcome.out).size() == 6);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("forgets the oldest") &&
                              ContainsSubstring("standard input, message 7: the prompt makes"));
}

TEST_CASE_METHOD(ChatProject, "chat and --system say what the model's template lacks") {
  if (GENERATE(false, true)) {
    make_model(64, "");
    CHECK_THAT(chat("hello\n").err, ContainsSubstring("no chat template"));
  } else {
    make_model(64, "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}");
    CHECK_THAT(chat("hello\n", {"--system=Be kind"}).err, ContainsSubstring("leaves it out"));
  }
}

TEST_CASE_METHOD(ChatProject, "a chat's answer cannot steer the terminal, and ends before --stop") {
  make_model(64);
  const TokenId escape = JsonTokenizer::load("model/tokenizer.json").encode("\x1b").at(0);
  write("model/generation_config.json",
        std::format(R"({{"sequence_bias": [[[{}], 1000.0]]}})", escape));
  CHECK(chat("hello\n", {"--max-new-tokens=2"}).out == "\\u001b\\u001b\n");
  CHECK(chat("hello\n", {"--stop", "[x]", "--stop", "\x1b\x1b\x1b", "--stop", "y"}).out == "\n");
}

TEST_CASE_METHOD(ChatProject, "in a terminal, Ctrl-C ends an answer and Ctrl-D the chat") {
  make_model(1'000'000);
  const int keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (keyboard < 0 || grantpt(keyboard) != 0 || unlockpt(keyboard) != 0) SKIP("it has no terminal");
  const StandardInput terminal(ptsname(keyboard));
  Program program({"chat", "model", "--max-new-tokens=500000"});
  const auto type = [&](std::string_view text) {
    REQUIRE(::write(keyboard, text.data(), text.size()) == std::ssize(text));
  };
  const auto await_prompts = [&](int count) {
    REQUIRE(program.wait_until(
        [&] { return std::ranges::count(contents_of("stderr.txt"), '>') >= count; }));
  };
  for (int turn = 1; turn <= 2; ++turn) {
    await_prompts(turn);
    const auto before = fs::file_size("stdout.txt");
    type("the cat\n");
    REQUIRE(program.wait_until([&] { return fs::file_size("stdout.txt") > before; }));
    program.send(SIGINT);
  }
  await_prompts(3);
  program.send(SIGINT);
  type("\x04");
  CHECK(program.finish().status == 0);
  close(keyboard);
}

TEST_CASE_METHOD(Workspace, "nothing that is said in a conversation spells a special token") {
  const JsonTokenizer tokenizer = with_turns();
  const std::string end = tokenizer.token(tokenizer.end_of_text());
  detail::Conversation conversation(tokenizer, "be" + end);
  conversation.add(end + end, "no" + end + "u:");
  const std::vector<TokenId> ids = conversation.prompt_for("a" + end);
  CHECK(std::ranges::count(ids, tokenizer.end_of_text()) == 4);
  std::string text;
  for (const TokenId id : ids) text += id == tokenizer.end_of_text() ? "$" : tokenizer.token(id);
  CHECK(text == std::format("s:be{0}$u:{0}{0}$a:no{0}u:$u:a{0}$a:", end));
}

}  // namespace tactus::test
