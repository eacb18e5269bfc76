#include "text/readers/class_cells.h"

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE("a cell gives its classes however a program printed them") {
  const std::string cell = GENERATE(
      "red,dark blue", " red , dark blue ,", "('red', 'dark blue')", "{'red', 'dark blue'}",
      "[red, dark blue]", "'red', 'dark blue'", "frozenset({'red', 'dark blue'})",
      R"(c("red", "dark blue"))", R"({red,"dark blue"})", "(red, dark blue)");
  CAPTURE(cell);
  CHECK(detail::classes_in_cell(cell) == Strings{"red", "dark blue"});
}

TEST_CASE("a cell may have one class, none, or numbers between spaces") {
  CHECK(detail::classes_in_cell("('red',)") == Strings{"red"});
  CHECK(detail::classes_in_cell("(a) theft (minor)") == Strings{"(a) theft (minor)"});
  CHECK(detail::classes_in_cell("'90s") == Strings{"'90s"});
  for (const char* const none : {"", "()", "set()", "{}"}) {
    CHECK(detail::classes_in_cell(none).empty());
  }
  CHECK(detail::classes_in_cell("3 17") == Strings{"3", "17"});
  CHECK(detail::classes_in_cell("1.10,1.2") == Strings{"1.10", "1.2"});
  CHECK(detail::classes_in_cell("[a, b; c]", ';') == Strings{"a, b", "c"});
}

TEST_CASE("a cell that could be read in two ways is refused") {
  const std::string cell = GENERATE("a;b", "a|b", "a\nb", "organs (heart, lung)",
                                    "{'a': 1, 'b': 0}", "{a: 1}", "('a, b)");
  CAPTURE(cell);
  CHECK_THAT(input_error_of([&] { detail::classes_in_cell(cell); }),
             ContainsSubstring("set label_separator") || ContainsSubstring("is no list"));
}

}  // namespace tactus::test
