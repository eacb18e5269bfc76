#include "config/layering.h"

#include "config/toml.h"
#include "support/workspace.h"

namespace tactus::test {

TEST_CASE("an overlay merges tables and named entries, and replaces the rest") {
  detail::Value base = detail::parse_toml(R"(a = {x = 1, y = [1, 2]}
b = {type = "old", x = 1}
list = [{type = "p", x = 1, y = 1}, {type = "p", name = "q", x = 1}])",
                                          "base.toml");
  detail::overlay(base,
                  detail::parse_toml(R"(a = {y = [3]}
b = {type = "new"}
list = [{name = "q", x = 2}, {type = "p", y = 2}, {type = "r"}])",
                                     "over.toml"),
                  {"list"});

  CHECK(detail::to_inline_toml(base) ==
        R"({a = {x = 1, y = [3]}, b = {type = "new"}, )"
        R"(list = [{type = "p", x = 1, y = 2}, {type = "p", name = "q", x = 2}, {type = "r"}]})");
  CHECK(base.find("a.x")->where.to_string() == "base.toml:1:6");
  CHECK(base.find("a.y")->where.to_string() == "over.toml:1:6");
}

TEST_CASE("an assignment reaches any key, with or without quotes") {
  detail::Value tree =
      detail::parse_toml("gone = 1\nlist = [{type = 'p'}]\nplain = [{x = 1}]", "a.toml");
  detail::Problems problems;
  const auto set = [&](const char* path, const char* text) {
    detail::assign(tree, path, text, {"--set"}, {"list"}, problems);
  };
  set("gone", "");
  set("list.p.x", "1e-3");
  set("plain.0.x", "[a.txt, b c]");
  set("new.time", "200ba");
  CHECK(
      detail::to_inline_toml(tree) ==
      R"({list = [{type = "p", x = 0.001}], plain = [{x = ["a.txt", "b c"]}], new = {time = "200ba"}})");
  CHECK(problems.count() == 0);

  set("list.p", "");
  set("list.q", "{x = 2}");
  CHECK(detail::to_inline_toml(*tree.find("list")) == R"([{name = "q", x = 2}])");

  set("list.p", "");
  set("list.q", "1");
  set("plain.1.x", "1");
  set("new.time.deeper", "1");
  set("gone", "");
  CHECK(problems.count() == 5);
}

}  // namespace tactus::test
