#include "support/program.h"

namespace tactus::test {
namespace {

Outcome run_sanitized(Strings arguments) {
  if (!fs::exists(binary_folder() / "sanitized_tests")) {
    SKIP("the compiler has no AddressSanitizer");
  }
  return Program(std::move(arguments), "sanitized_tests").finish();
}

}  // namespace

TEST_CASE_METHOD(Workspace,
                 "every GPU kernel passes the operations' tests under AddressSanitizer") {
  const Outcome outcome = run_sanitized({});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE_METHOD(Workspace, "AddressSanitizer catches a GPU kernel with a wrong bound") {
  const Outcome outcome = run_sanitized({"a kernel whose bound is one pack too wide"});
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, ContainsSubstring("AddressSanitizer: heap-buffer-overflow") &&
                              ContainsSubstring("ActivationForward"));
}

}  // namespace tactus::test
