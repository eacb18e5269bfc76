// First, for its order of LibTorch and Catch2.
#include "support/toys.h"

#include "rewards/scorers/scorers.h"

#include "core/json.h"
#include "rewards/scorers/written_numbers.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

using detail::Scorer;

bool is_scored_right(const Scorer& scorer, std::string_view text,
                     const nlohmann::ordered_json& expected = {}) {
  const Question question{.expected = expected};
  scorer.check(question);
  return scorer.is_right(text, question);
}

std::string refusal_of(const Scorer& scorer, const nlohmann::ordered_json& expected) {
  return input_error_of([&] { scorer.check({.expected = expected}); });
}

nlohmann::ordered_json weather_call(int days = 3) {
  auto call = nlohmann::ordered_json::parse(R"({"tool_calls": [{"type": "function", "function": {
    "name": "get_weather", "arguments": {"city": "São Paulo", "units": ["C"], "exact": true}}}]})");
  call["tool_calls"][0]["function"]["arguments"]["days"] = days;
  return call;
}

}  // namespace

TEST_CASE("the last number and a pattern agree with lm-eval's two filters for GSM8K") {
  const auto golden =
      detail::read_json_object(source_folder() / "tests/parity/golden/answers.json");
  const detail::LastNumber flexible;
  const detail::PatternMatch strict({golden["strict_pattern"].get<std::string>()});
  for (const auto& [filter, scorer] : std::map<std::string, const Scorer*>{
           {"flexible-extract", &flexible}, {"strict-match", &strict}}) {
    for (const auto& [answer, verdicts] : golden[filter].items()) {
      std::string ours;
      for (const nlohmann::json& expected : golden["expected"]) {
        ours += is_scored_right(*scorer, answer, expected.get<std::string>()) ? '1' : '0';
      }
      CAPTURE(filter, answer);
      CHECK(ours == verdicts.get<std::string>());
    }
  }
}

TEST_CASE("a number is read as people write it") {
  const auto [text, value] = GENERATE(table<const char*, double>({{"$18.00.", 18},
                                                                  {"it is 18...", 18},
                                                                  {"1,234,567.50 €", 1234567.5},
                                                                  {"1{,}000", 1000},
                                                                  {"1,2,3", 3},
                                                                  {"12,3456", 3456},
                                                                  {"pages 5-7", 7},
                                                                  {"x = −4", -4},
                                                                  {"$-4", -4},
                                                                  {"-\\$4", -4},
                                                                  {"about .5", 0.5},
                                                                  {"the end.5", 5},
                                                                  {"3/4", 0.75},
                                                                  {"-\\frac{1}{2}", -0.5},
                                                                  {"1e-05", 1e-5},
                                                                  {"007", 7},
                                                                  {"\xff 9", 9}}));
  CAPTURE(text);
  CHECK(detail::last_number_in(text) == detail::WrittenNumber{value});
}

TEST_CASE("the last number is compared by its value, and reasoning does not count") {
  const detail::LastNumber scorer;
  CHECK(is_scored_right(scorer, "2.50", 2.5));
  CHECK(is_scored_right(scorer, "4", {3, "4"}));
  CHECK_FALSE(is_scored_right(scorer, "1/4", "3/4"));
  CHECK_FALSE(is_scored_right(scorer, "12345678901234567891", "12345678901234567890"));
  CHECK(is_scored_right(scorer, "12,345,678,901,234,567,890", "12345678901234567890"));
  CHECK_FALSE(is_scored_right(scorer, "<think>maybe 4", "4"));
  CHECK_FALSE(is_scored_right(scorer, "<think>4</think>none", "4"));
  CHECK_THAT(refusal_of(scorer, "Paris"), ContainsSubstring(R"(has no number: "Paris")"));
  CHECK_THAT(refusal_of(scorer, nullptr), ContainsSubstring("no expected answer"));
}

TEST_CASE("an exact match allows only for spaces at the ends") {
  const detail::ExactMatch scorer;
  CHECK(is_scored_right(scorer, " Paris\n", "Paris"));
  CHECK(is_scored_right(scorer, "<think>Rome?</think> Paris", {"Rome", "Paris"}));
  CHECK(is_scored_right(scorer, "18", "9 * 2\n#### 18"));
  CHECK_FALSE(is_scored_right(scorer, "paris", "Paris"));
  CHECK_FALSE(is_scored_right(scorer, "Paris.", "Paris"));
  CHECK_THAT(refusal_of(scorer, weather_call()), ContainsSubstring("call of a tool"));
}

TEST_CASE("a pattern matches, or its group is the expected answer") {
  const detail::PatternMatch shape({R"(^(?:yes|no)$)"});
  CHECK(is_scored_right(shape, " no\n\n"));
  CHECK_FALSE(is_scored_right(shape, "not so"));
  const detail::PatternMatch tagged({R"(<a>(\w+)</a>|\[(\w+)\])"});
  CHECK(is_scored_right(tagged, "so <a>été</a>", "été"));
  CHECK(is_scored_right(tagged, "[B]", "B"));
  CHECK_FALSE(is_scored_right(tagged, "[A] or [B]", "B"));
  CHECK_THAT(refusal_of(tagged, nullptr), ContainsSubstring("(?:"));
  CHECK_THAT(input_error_of([] { detail::Regex("a(b"); }), ContainsSubstring("at byte 3"));
  CHECK_THAT(input_error_of([] { detail::Regex("^(a+)+$").find(std::string(60, 'a') + "!"); }),
             ContainsSubstring("backtracks too much"));
}

TEST_CASE("valid JSON is one value and nothing else") {
  using Kind = detail::ValidJson::Kind;
  const detail::ValidJson any({Kind::Any});
  for (const char* const text : {R"( {"a": ["</think>", null]} )", "5", "<think>a</think>[]"}) {
    CHECK(is_scored_right(any, text));
  }
  for (const char* const text : {"", "{'a': 1}", "[1,]", "{} {}", "NaN", "```json\n{}\n```"}) {
    CHECK_FALSE(is_scored_right(any, text));
  }
  CHECK_FALSE(is_scored_right(any, std::string_view("{}\0x", 4)));
  CHECK_FALSE(is_scored_right(any, std::string(100'000, '[')));
  CHECK_FALSE(is_scored_right(detail::ValidJson({Kind::Object}), "[]"));
  CHECK(is_scored_right(detail::ValidJson({Kind::List}), "[]"));
}

TEST_CASE("a call is recognised in each form that templates print") {
  const detail::RightToolCall scorer;
  const fs::path folder = source_folder() / "tests/fixtures/answers/calls";
  REQUIRE(names_in(folder).size() >= 12);
  for (const std::string& name : names_in(folder)) {
    CAPTURE(name);
    const std::string text = contents_of(folder / name);
    CHECK(is_scored_right(scorer, "Let me [1] look {it} up. " + text, weather_call()));
    CHECK(is_scored_right(scorer, contents_of(folder / "hermes.txt"), text));
    CHECK_FALSE(is_scored_right(scorer, text, weather_call(4)));
    CHECK_FALSE(is_scored_right(scorer, text + text, weather_call()));
    CHECK_FALSE(is_scored_right(scorer, text, "It will rain."));
  }
}

TEST_CASE("calls may come in any order, and their arguments keep their types") {
  const detail::RightToolCall scorer;
  const auto both = nlohmann::ordered_json::parse(
      R"([{"name": "f", "arguments": {"a": 1}}, {"name": "g", "arguments": {}}])");
  CHECK(is_scored_right(scorer, "[g(), f(a=1)]", both));
  CHECK_FALSE(is_scored_right(scorer, "[g(), f(a='1')]", both));
  CHECK_FALSE(is_scored_right(scorer, "[f(a=1)]", both));
  CHECK_FALSE(is_scored_right(scorer, "[h(), f(a=1)]", both));
  CHECK(is_scored_right(scorer, R"(She is {"name": "Ann"})", "Ann"));
  CHECK_FALSE(is_scored_right(scorer, R"(<tool_call>{"name": "f", "argu)", "Ann"));
  CHECK_THAT(refusal_of(scorer, 5), ContainsSubstring("is no call"));
}

}  // namespace tactus::test
