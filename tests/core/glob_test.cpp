#include "core/glob.h"

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "patterns find files in a fixed order") {
  for (const char* name :
       {"c/b.txt", "c/a.txt", "c/.hidden.txt", "c/x.md", "c/deep/er/z.txt", "old [1]/a.txt"}) {
    write(name, "x");
  }
  fs::create_directory_symlink("..", "c/deep/loop");
  write("c/run/run.lock", "");
  write("c/run/vocab.txt", "x");
  fs::create_directory("linking");
  fs::create_directory_symlink("../c/deep/er", "linking/to");
  using Paths = std::vector<fs::path>;

  CHECK(detail::find_files({"c/*.txt"}) == Paths{"c/a.txt", "c/b.txt"});
  CHECK(detail::find_files({"c/**/*.txt"}) == Paths{"c/a.txt", "c/b.txt", "c/deep/er/z.txt"});
  CHECK(detail::find_files({"c"}) == Paths{"c/a.txt", "c/b.txt", "c/deep/er/z.txt", "c/x.md"});
  CHECK(detail::find_files({"c/b.txt", "./c/[ab].txt"}) == Paths{"c/b.txt", "./c/a.txt"});
  CHECK(detail::find_files({"linking"}) == Paths{"linking/to/z.txt"});
  CHECK(detail::find_files({"old [1]/*.txt"}) == Paths{"old [1]/a.txt"});
}

TEST_CASE_METHOD(Workspace, "a pattern without a match is an error that names it") {
  write("c/a.txt", "x");
  fs::create_directory("empty");
  CHECK(input_error_of([] { detail::find_files({"c/a.txt", "c/*.csv"}); }) ==
        "c/*.csv: no file matches this pattern");
  CHECK(input_error_of([] { detail::find_files({"c/b.txt"}); }) == "c/b.txt: no such file");
  CHECK(input_error_of([] { detail::find_files({"empty"}); }) == "empty: the folder holds no file");
}

}  // namespace tactus::test
