#include "templates/golden.h"

namespace tactus::test {
namespace {

std::string prompt_of(std::string_view source) {
  return template_of(source).prompt(template_golden()["chats"]["plain"],
                                    template_golden()["tools"]);
}

std::string error_of_template(const std::string& source) {
  return input_error_of([&] { prompt_of(source); });
}

std::string many(int count, std::string_view piece) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

/// Makes `n.x` from itself `count` times.
std::string grown(int count, const std::string& start, const std::string& step) {
  return "{% set n = namespace(x=" + start + ") %}{% for i in range(" + std::to_string(count) +
         ") %}{% set n.x = " + step + " %}{% endfor %}";
}

}  // namespace

TEST_CASE("templates give the text that transformers gives, and fail where it fails") {
  for (const auto& snippet : template_golden()["snippets"].items()) {
    CAPTURE(snippet.key());
    if (snippet.value().is_null()) {
      CHECK_THROWS_AS(prompt_of(snippet.key()), InputError);
    } else {
      CHECK(prompt_of(snippet.key()) == snippet.value().get<std::string>());
    }
  }
}

TEST_CASE("a template's error gives the line, the column and the cause") {
  CHECK(error_of_template("a\né {{ 'a' + 1 }}") ==
        R"(t:2:10: cannot apply "+" to a string and an integer)");
  CHECK(error_of_template("{{ user.name }}") == R"(t:1:9: cannot look into the undefined "user")");
  CHECK(error_of_template("\r\n{{ raise_exception('No ' ~ 1) }}") == "t:2:19: No 1");
  CHECK(error_of_template("{% if 1 %}a") == R"(t:1:12: expected "endif", but got the end)");
  CHECK(error_of_template("{% macro m() %}\n{{ 1 // 0 }}{% endmacro %}\n{{ m() }}") ==
        "t:2:6: division by zero");
  CHECK(error_of_template("a\xFF") == "t:1:2: the template is not valid UTF-8");
}

TEST_CASE("what templates cannot do is refused by name") {
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"{% include 'a' %}", R"(the tag "include")"},
      {"{% raw %}{% endraw %}", R"(the tag "raw")"},
      {"{{ 1 | wordwrap }}", R"(the filter "wordwrap")"},
      {"{{ 1 is escaped }}", R"(the test "escaped")"},
      {"{{ '{}'.format(1) }}", R"(the string method "format")"},
      {"{{ {}.update({}) }}", R"(the dict method "update")"},
      {"{{ '%s' % 1 }}", R"(formatting with "%")"},
      {"{{ 1 < 2 < 3 }}", "a chain of comparisons"},
      {"{{ 9223372036854775807 + 1 }}", "an integer beyond 64 bits"},
      {"{{ strftime_now('%s') }}", R"(the date format "%s")"},
      {"{% for x in [] recursive %}{% endfor %}", "a recursive loop"}};
  for (const auto& [source, what] : refusals) {
    CHECK_THAT(error_of_template(source), ContainsSubstring(what + " is not supported"));
  }
}

TEST_CASE("a template's time, memory and depth are bounded") {
  const std::vector<std::pair<std::string, std::string>> excesses = {
      {"{% set r = range(100000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
       "steps"},
      {grown(90, "[]", "[n.x, n.x]") + "{{ n.x == n.x }}", "steps"},
      {"{{ '' * 9999999999 }}", "steps"},
      {grown(90, "'a'", "n.x ~ n.x"), "bytes"},
      {"{% set a = 'a' * 100000 %}{% for i in range(9999) %}{{ a }}{% endfor %}", "bytes"},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses too deeply"},
      {grown(9999, "[]", "[n.x]") + "{{ n.x }}", "nested deeper"},
      {grown(9999, "[]", "[n.x]") + "{{ n.x | tojson }}", "nested deeper"},
      {"{{ " + many(99999, "("), "tag is not closed"},
      {"{{ " + many(99999, "(") + " }}", "nested deeper"},
      {"{{ " + many(99999, "not ") + " }}", "nested deeper"},
      {many(9999, "{% if 1 %}"), "nested deeper"},
      {"{{ 1" + many(99999, "+1") + " }}", "too long"},
      {many(2'000'000, "a"), "over 1 MiB"}};
  for (const auto& [source, cause] : excesses) {
    CHECK_THAT(error_of_template(source), ContainsSubstring(cause));
  }
}

}  // namespace tactus::test
