#pragma once

#include <sys/types.h>

#include <optional>

#include "support/workspace.h"

namespace tactus::test {

struct Outcome {
  /// The exit status, or minus the signal that killed it.
  int status;
  std::string out;
  std::string err;
};

/// A program of this build, running in the working directory.
class Program {
 public:
  explicit Program(Strings arguments, const std::string& name = "tactus");
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  void send(int signal) const;
  bool has_ended();
  /// Polls until the condition holds or the program ends, and returns whether it held.
  bool wait_until(const std::function<bool()>& condition);
  Outcome finish();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

Outcome run_tactus(Strings arguments);
/// `train recipe.toml` with a --set for each assignment.
Strings train_arguments(const Strings& assignments = {});
/// Runs that, and requires success.
Outcome train(const Strings& assignments = {});

/// Programs that start in its scope see no GPU. It is for a command or a recipe that cannot be told
/// its device.
class OnCpuOnly {
 public:
  OnCpuOnly();
  OnCpuOnly(const OnCpuOnly&) = delete;
  OnCpuOnly& operator=(const OnCpuOnly&) = delete;
  ~OnCpuOnly();

 private:
  std::optional<std::string> visible_before_;
};

/// A workspace with recipe.toml: a very small BERT with dropout, 12 steps of 5 an epoch, that
/// evaluates and saves every 4 into the folder `run`.
struct Project : Workspace {
  Project();
};

}  // namespace tactus::test
