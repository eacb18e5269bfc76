// First, for its order of LibTorch and Catch2.
#include "support/toys.h"

#include "rewards/command/command_reward.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "support/workspace.h"
#include "tactus/core/errors.h"

namespace tactus::test {
namespace {

struct CommandWorkspace : Workspace {
  static std::vector<Answer> answers(std::size_t count, const std::string& text = "a") {
    const Question question{.prompt = "Why?", .expected = 4, .row = {{"id", 7}}, .place = "a:1"};
    return {count, {std::make_shared<Question>(question), text}};
  }

  static std::vector<double> scores(const std::string& script, const std::vector<Answer>& given,
                                    Time timeout = "20s") {
    return detail::CommandReward({.command = {{"sh", "-c", script}}, .timeout = timeout})
        .score(given);
  }

  static std::string failure(const std::string& script, Time timeout = "20s") {
    try {
      scores(script, answers(2), timeout);
    } catch (const Error& error) {
      return error.what();
    }
    return "it succeeded";
  }

  static bool comes_true(const std::function<bool()>& condition) {
    for (int i = 0; i < 1000 && !condition(); ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return condition();
  }

  /// Whether the process whose number is in the file "pid" has ended.
  static bool is_gone() {
    std::ifstream status("/proc/" + std::to_string(std::stoi(contents_of("pid"))) + "/stat");
    std::string line;
    return !std::getline(status, line) || line.find(") Z ") != std::string::npos;
  }
};

}  // namespace

TEST_CASE_METHOD(CommandWorkspace, "a command gets text only as JSON on its standard input") {
  const std::string text = "$(touch ran); `touch ran`\n\"é\"\xff";
  CHECK(scores(R"(cat /dev/stdin > in; printf '0.5\n\n{"reward": -2, "why": ""}\r\ntrue')",
               answers(3, text)) == std::vector{0.5, -2.0, 1.0});
  const std::string lines = contents_of("in");
  CHECK(lines.substr(0, lines.find('\n')) ==
        R"({"prompt":"Why?","completion":"$(touch ran); `touch ran`\n\"\u00e9\"\ufffd",)"
        R"("ended":true,"expected":4,"row":{"id":7}})");
  CHECK(std::ranges::count(lines, '\n') == 3);
  CHECK_FALSE(fs::exists("ran"));
}

TEST_CASE_METHOD(CommandWorkspace, "a command has the environment, but is no part of the job") {
  setenv("LOCAL_RANK", "1", 1);
  setenv("TACTUS_TEST_REWARD", "5", 1);
  const auto given = scores("echo ${LOCAL_RANK:-0}; echo $TACTUS_TEST_REWARD", answers(2));
  unsetenv("LOCAL_RANK");
  unsetenv("TACTUS_TEST_REWARD");
  CHECK(given == std::vector{0.0, 5.0});
}

TEST_CASE_METHOD(CommandWorkspace, "no amount of input or output blocks a command") {
  const auto many = answers(40, std::string(20'000, 'x'));
  CHECK(scores("tee /dev/stderr | sed 's/.*/1/'", many) == std::vector<double>(40, 1));
  // It reads nothing, and prints more than a pipe holds.
  CHECK(scores("exec <&-; yes \"$(printf '%9000d' 2)\" | head -n 40", many) ==
        std::vector<double>(40, 2));
}

TEST_CASE_METHOD(CommandWorkspace, "a command's failure has its cause and its last errors") {
  const auto [script, cause] = GENERATE(table<std::string, std::string>(
      {{"echo 1; echo 1; exit 3", "exited with status 3"},
       {"kill -s KILL $$", "was killed by signal 9"},
       {"echo 1", "printed 1 line for 2 answers"},
       {"exec >&-", "printed 0 lines for 2 answers"},
       {"seq 3", "printed 3 lines for 2 answers"},
       {"echo 1; echo good", R"(printed "good" on line 2)"},
       {"echo NaN; echo 1", R"(printed "NaN" on line 1, which is no finite number)"},
       {"echo 1e999; echo 1", "no finite number"},
       {"echo null; echo 1", "no finite number"},
       {R"(echo '{"score": 1}'; echo 1)", R"(no object with one as "reward")"},
       {"yes", "printed over 131,072 bytes"}}));
  CAPTURE(script);
  const std::string message = failure("seq 100000 >&2; echo oops >&2; " + script);
  CHECK_THAT(message, ContainsSubstring(cause) && Catch::Matchers::EndsWith("100000\noops"));
  CHECK(message.size() < 2500);
}

TEST_CASE_METHOD(CommandWorkspace, "a command that hangs is ended") {
  const std::string script = GENERATE("sleep 60", "exec >&- 2>&-; sleep 60", "yes >&2");
  CHECK_THAT(failure(script, std::chrono::milliseconds(200)),
             ContainsSubstring("did not end within its timeout"));
}

TEST_CASE_METHOD(CommandWorkspace, "what a command starts ends with it") {
  CHECK(scores("sleep 60 & echo $! > pid; echo 1", answers(1)) == std::vector{1.0});
  CHECK(comes_true(is_gone));
  CHECK(waitpid(-1, nullptr, WNOHANG) <= 0);
}

TEST_CASE_METHOD(CommandWorkspace, "a command and what it starts end when Tactus is killed") {
  const pid_t tactus = fork();
  if (tactus == 0) {
    failure("trap '' TERM HUP; sleep 60 & echo $! > new; mv new pid; wait");
    _exit(0);
  }
  REQUIRE(comes_true([] { return fs::exists("pid"); }));
  CHECK_FALSE(is_gone());
  kill(tactus, SIGKILL);
  waitpid(tactus, nullptr, 0);
  CHECK(comes_true(is_gone));
}

TEST_CASE_METHOD(CommandWorkspace, "a command's program is looked for before it is needed") {
  const auto refusal = [](const std::string& program) {
    return input_error_of([&] { detail::CommandReward({.command = {{program}}}).check({}); });
  };
  write("judge", "#!/nowhere/sh\n");
  CHECK_THAT(refusal("./judge"), ContainsSubstring("no program that can be run"));
  CHECK_THAT(refusal("sh judge"), ContainsSubstring("give a list of its words"));
  fs::permissions("judge", fs::perms::owner_all);
  CHECK_THROWS_WITH(detail::CommandReward({.command = {{"./judge"}}}).score(answers(1)),
                    ContainsSubstring("could not be started"));
}

}  // namespace tactus::test
