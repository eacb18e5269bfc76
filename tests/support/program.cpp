#include "support/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace tactus::test {

Program::Program(Strings arguments, const std::string& name) {
  arguments.insert(arguments.begin(), binary_folder() / name);
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  // New files, so that a program that is still running keeps writing to its own.
  fs::remove("stdout.txt");
  fs::remove("stderr.txt");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout.txt", O_WRONLY | O_CREAT, 0644);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "stderr.txt", O_WRONLY | O_CREAT, 0644);
  // Tests that run in a shell's background would otherwise pass on an ignored SIGINT.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawn(&pid_, pointers[0], &actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  REQUIRE(error == 0);
}

Program::~Program() {
  if (status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Program::send(int signal) const {
  if (!status_) kill(pid_, signal);
}

bool Program::has_ended() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return status_.has_value();
}

bool Program::wait_until(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 5min;
  while (!condition()) {
    if (has_ended()) return false;
    if (std::chrono::steady_clock::now() > deadline) FAIL("the program hangs");
    std::this_thread::sleep_for(200us);
  }
  return true;
}

Outcome Program::finish() {
  wait_until([] { return false; });
  return {status_.value_or(-1), contents_of("stdout.txt"), contents_of("stderr.txt")};
}

Outcome run_tactus(Strings arguments) { return Program(std::move(arguments)).finish(); }

Strings train_arguments(const Strings& assignments) {
  Strings arguments = {"train", "recipe.toml"};
  for (const std::string& assignment : assignments) {
    arguments.insert(arguments.end(), {"--set", assignment});
  }
  return arguments;
}

Outcome train(const Strings& assignments) {
  Outcome outcome = run_tactus(train_arguments(assignments));
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

OnCpuOnly::OnCpuOnly() {
  if (const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES")) visible_before_ = visible;
  setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
}

OnCpuOnly::~OnCpuOnly() {
  if (visible_before_) {
    setenv("CUDA_VISIBLE_DEVICES", visible_before_->c_str(), /*replace=*/1);
  } else {
    unsetenv("CUDA_VISIBLE_DEVICES");
  }
}

Project::Project() {
  write("train.txt", small_corpus(38));
  write("held-out.txt", small_corpus(20, 2));
  write("recipe.toml", R"([run]
dir = "run"
device = "cpu"

[model]
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 32
max_position_embeddings = 32

[data.train]
files = ["train.txt"]
layout = "lines"
max_length = 32

[data.eval]
files = ["held-out.txt"]

[train]
max_duration = "12ba"
batch_size = 8
eval_interval = "4ba"

[optimizer]
lr = 1e-2

[scheduler]
warmup = "2ba"

[[algorithms]]
type = "gradient_clipping"

[[callbacks]]
type = "checkpoint_saver"
interval = "4ba"
keep = "all"
)");
}

}  // namespace tactus::test
