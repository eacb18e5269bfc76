#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

struct Subprocess {
  /// The program and its arguments. No shell reads them.
  std::vector<std::string> arguments;
  /// Its working directory.
  std::filesystem::path folder;
  std::chrono::nanoseconds timeout;
  /// On its standard output.
  std::size_t most_bytes;
};

struct SubprocessResult {
  std::string output;
  /// The last of its standard error.
  std::string errors;
  /// Such as "exited with status 3". Empty if it succeeded.
  std::string failure;
};

/// The file that a command's first word names. An InputError if there is no such program.
std::filesystem::path find_program(const std::string& name, const std::filesystem::path& folder);

/// Runs it with `input` as its standard input. Its whole process group ends when this returns or
/// throws, and also if this process is killed.
SubprocessResult run_subprocess(const Subprocess& command, std::string_view input);

}  // namespace tactus::detail
