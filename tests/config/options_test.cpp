#include "tactus/config/options.h"

#include <cstdlib>

#include "config/paths.h"
#include "config/toml.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

enum class Colour : std::uint8_t { Red, Green };

struct SampleOptions {
  std::int64_t count = 3;
  double rate = 0.1;
  std::optional<Time> span;
  Strings words;
  Colour colour = Colour::Red;
  fs::path file;

  void declare(OptionSet& options) {
    options.add("count", count, "").at_least(1);
    options.add("rate", rate, "").below(1);
    options.add("span", span, "");
    options.add("words", words, "");
    options.add_choice("colour", colour, {"red", "green"}, "");
    options.add("file", file, "");
  }
};

SampleOptions read_sample(const std::string& text) {
  SampleOptions options;
  detail::Problems problems;
  OptionSet::of(options).read(detail::parse_toml(text, "in/a.toml"), "[t]", problems);
  problems.throw_if_any();
  return options;
}

}  // namespace

TEST_CASE("options are read into their fields, and written back the same") {
  SampleOptions options = read_sample(R"(count = 1e3
span = "1h30m"
words = "say \"hi\"\\\n"
colour = "green"
file = "a$$b.txt")");
  CHECK(options.count == 1000);
  CHECK(options.words == Strings{"say \"hi\"\\\n"});
  CHECK(options.colour == Colour::Green);
  CHECK(options.file == "in/a$b.txt");

  const std::string written = detail::to_toml(OptionSet::of(options).write());
  CHECK_THAT(written, Catch::Matchers::StartsWith("count = 1000\nrate = 0.1\nspan = \"1h30m\"\n"));
  SampleOptions again = read_sample(written);
  CHECK(again.words == options.words);
  CHECK(again.file == fs::absolute("in/a$b.txt"));
}

TEST_CASE("a wrong value gets its place, what was expected and what was given") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"count = 0", "count: expected a value at least 1, got 0"},
      {"count = 1.5", "count: expected an integer, got 1.5"},
      {"count = true", "count: expected an integer, got true"},
      {"rate = \"0.5\"", "rate: expected a number, got the string \"0.5\""},
      {"rate = nan", "rate: expected a finite number, got nan"},
      {"span = 1000", "span: a time needs its unit; did you mean \"1000ba\"?"},
      {"span = 0.1", "span: a time needs its unit; did you mean \"0.1dur\"?"},
      {"colour = \"gren\"", "colour: unknown value \"gren\"; did you mean \"green\"?"},
      {"colour = \"purple\"", "colour: unknown value \"purple\"; expected one of: red, green"},
      {"cuont = 1", "unknown key \"cuont\" in [t]; did you mean \"count\"?"},
      {"file = \"$TACTUS_UNSET/a\"", "file: the environment variable TACTUS_UNSET is not set"},
  }));
  CHECK(input_error_of([&] { read_sample("\n  " + text); }) == "in/a.toml:2:3: " + message);
}

TEST_CASE("limits hold for options that come from C++") {
  CHECK(input_error_of([] { validated(SampleOptions{.rate = 2}); }) ==
        "rate: expected a value below 1, got 2.0");
}

TEST_CASE("a syntax error gets its line and a hint") {
  CHECK_THAT(input_error_of([] { read_sample("count = 1\nspan = 200ba"); }),
             ContainsSubstring("in/a.toml:2:") && ContainsSubstring("need quotes"));
}

TEST_CASE("paths expand environment variables") {
  setenv("TACTUS_TEST_DIR", "/data", 1);
  CHECK(detail::expand_path("$TACTUS_TEST_DIR/a_${TACTUS_TEST_DIR}b") == "/data/a_/datab");
  CHECK(detail::expand_path("${TACTUS_UNSET:-here}/$$5/$") == "here/$5/$");
  CHECK_THAT(input_error_of([] { detail::expand_path("${OPEN"); }),
             ContainsSubstring("no closing"));
}

}  // namespace tactus::test
