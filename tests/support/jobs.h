#pragma once

#include "support/program.h"

// Runs of the Project's recipe on several processes.
namespace tactus::test {

inline Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Strings job_arguments(int processes, const Strings& assignments) {
  return train_arguments(assignments) + Strings{"--nproc", std::to_string(processes)};
}

/// Requires success.
inline Outcome train_on(int processes, const Strings& assignments,
                        const std::string& program = "tactus") {
  Outcome outcome = Program(job_arguments(processes, assignments), program).finish();
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

/// Checks that two runs have the same lines of metrics, with each number within 1e-4 of its size.
inline void check_same_metrics(const fs::path& run, const fs::path& reference) {
  const std::vector<nlohmann::json> actual = metrics_of(run);
  const std::vector<nlohmann::json> expected = metrics_of(reference);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t line = 0; line < expected.size(); ++line) {
    for (const auto& [key, value] : expected[line].items()) {
      CAPTURE(line, key);
      if (value.is_number_float()) {
        REQUIRE_THAT(actual[line].at(key).get<double>(), WithinRel(value.get<double>(), 1e-4));
      } else {
        REQUIRE(actual[line].at(key) == value);
      }
    }
  }
}

}  // namespace tactus::test
