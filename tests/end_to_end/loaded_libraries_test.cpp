#include "support/libraries.h"
#include "support/program.h"

namespace tactus::test {
namespace {

// The C library's loader lists each file that it opens, also while the program runs.
Outcome run_showing_libraries(Strings arguments) {
  arguments.insert(arguments.begin(), {"LD_DEBUG=files", binary_folder() / "tactus"});
  return Program(arguments, "/usr/bin/env").finish();
}

bool has_loaded(const Outcome& outcome, const std::string& library) {
  return outcome.err.find("file=" + library + ".so") != std::string::npos;
}

}  // namespace

TEST_CASE_METHOD(Project, "a run on plain text loads no library of Arrow") {
  const Outcome outcome = run_showing_libraries(train_arguments());
  CHECK(outcome.status == 0);
  CHECK(has_loaded(outcome, "libtorch_cpu"));
  CHECK_FALSE(has_loaded(outcome, "libarrow"));
  CHECK_FALSE(has_loaded(outcome, "libparquet"));
}

TEST_CASE_METHOD(Project, "oneDNN is loaded before LibTorch, which exports parts of another") {
  const Outcome outcome = run_showing_libraries({"--version"});
  if (!has_loaded(outcome, "libdnnl")) SKIP("This build has no oneDNN");
  CHECK(outcome.err.find("file=libdnnl.so") < outcome.err.find("file=libtorch_cpu.so"));
}

TEST_CASE_METHOD(Workspace, "reading Parquet loads Arrow") {
  needs_arrow();
  const Outcome outcome = run_showing_libraries(
      {"predict", source_folder() / "tests/parity/golden/jobs/classifier_teacher", "--column=text",
       "--input", source_folder() / "tests/fixtures/arrow/emotions.parquet"});
  CHECK(outcome.status == 0);
  CHECK(has_loaded(outcome, "libarrow"));
  CHECK(has_loaded(outcome, "libparquet"));
}

}  // namespace tactus::test
