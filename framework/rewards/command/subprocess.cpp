#include "rewards/command/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// Version 1 needs no library of Boost's, and with this not Boost.Filesystem either.
#define BOOST_PROCESS_USE_STD_FS
#include <array>
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/env.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/group.hpp>
#include <boost/process/v1/handles.hpp>
#include <boost/process/v1/io.hpp>
#include <boost/process/v1/search_path.hpp>
#include <boost/process/v1/start_dir.hpp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/time.h"
#include "tactus/train/signals.h"

namespace tactus::detail {
namespace {

namespace process = boost::process::v1;

// A file in memory, since writing to a pipe would wait for the reader or fail with it.
std::unique_ptr<FILE, int (*)(FILE*)> file_holding(std::string_view text) {
  std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(memfd_create("input", MFD_CLOEXEC), "w+"),
                                             &std::fclose);
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw Error(std::format("cannot hold a command's input: {}", std::strerror(errno)));
  }
  return file;
}

// A program would inherit that training ignores SIGPIPE.
void restore_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
}

// With these a program would take itself for a process of the training job.
process::environment environment_without_job() {
  process::environment all = boost::this_process::environment();
  for (const auto& variable : boost::this_process::environment()) {
    if (matches_any(
            {"RANK", "*_RANK", "*WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_*",
             "OMPI_*", "PMI_*", "PMIX_*", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
            variable.get_name())) {
      all.erase(variable.get_name());
    }
  }
  return all;
}

/// A process group that lives no longer than this object, however this process ends. Its first
/// member waits for the end of a pipe that only this process can write to, and then kills them all.
class MortalGroup {
 public:
  MortalGroup()
      : keeper_(process::exe = "/bin/sh",
                process::args = std::vector<std::string>{"-c",
                                                         "trap '' HUP INT TERM; read line; "
                                                         "kill -s KILL 0"},
                process::std_in<lifeline_, process::std_out> process::null,
                process::std_err > process::null, members, process::limit_handles) {}
  MortalGroup(const MortalGroup&) = delete;
  MortalGroup& operator=(const MortalGroup&) = delete;
  ~MortalGroup() {
    kill();
    // Also for a child whose program could not be started, which Boost does not wait for.
    while (waitpid(-id_, nullptr, 0) > 0 || errno == EINTR) {
    }
    keeper_.detach();
  }

  void kill() {
    std::error_code gone;
    if (members.valid()) members.terminate(gone);
  }

  process::group members;

 private:
  process::pipe lifeline_;
  process::child keeper_;
  pid_t id_ = keeper_.id();
};

/// Collects what a process writes to its two pipes, whichever it fills first.
class Outputs {
 public:
  /// Waits a moment for more, and returns whether any came.
  bool read(SubprocessResult& result) {
    constexpr std::size_t kKeptErrorBytes = 2000;
    std::array watched = {pollfd{output.native_source(), POLLIN, 0},
                          pollfd{errors.native_source(), POLLIN, 0}};
    const bool is_closed = !output.is_open() && !errors.is_open();
    if (poll(watched.data(), watched.size(), is_closed ? 1 : 20) <= 0) return false;
    if (watched[0].revents != 0) append(output, result.output);
    if (watched[1].revents != 0) append(errors, result.errors);
    result.errors.erase(0, result.errors.size() - std::min(result.errors.size(), kKeptErrorBytes));
    return true;
  }

  process::pipe output, errors;

 private:
  void append(process::pipe& pipe, std::string& text) {
    const int count = pipe.read(buffer_.data(), static_cast<int>(buffer_.size()));
    if (count <= 0) pipe.close();
    text.append(buffer_.data(), std::max(count, 0));
  }

  /// As large as a pipe.
  std::vector<char> buffer_ = std::vector<char>(1 << 16);
};

std::string failure_in(int status) {
  if (WIFSIGNALED(status)) {
    return std::format("was killed by signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status) == 0 ? "" : std::format("exited with status {}", WEXITSTATUS(status));
}

SubprocessResult watch(process::child& child, MortalGroup& group, Outputs& outputs,
                       const Subprocess& command) {
  const auto start = std::chrono::steady_clock::now();
  SubprocessResult result;
  for (bool is_running = true; outputs.read(result) || is_running;) {
    if (result.output.size() > command.most_bytes) {
      result.failure = std::format("printed over {} bytes",
                                   with_commas(static_cast<std::int64_t>(command.most_bytes)));
    } else if (std::chrono::steady_clock::now() - start > command.timeout) {
      result.failure = "did not end within its timeout of " + Time(command.timeout).to_string();
    } else if (is_asked_to_end()) {
      result.failure = "was stopped, since a signal ends the run";
    }
    if (!result.failure.empty()) return result;
    is_running = is_running && child.running();
    // What it has left behind may hold its pipes open.
    if (!is_running) group.kill();
  }
  result.failure = failure_in(child.native_exit_code());
  return result;
}

}  // namespace

std::filesystem::path find_program(const std::string& name, const std::filesystem::path& folder) {
  const bool is_path = name.find('/') != std::string::npos;
  const std::filesystem::path file = is_path ? folder / name : process::search_path(name);
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(file, unreadable) && access(file.c_str(), X_OK) == 0) {
    return std::filesystem::absolute(file);
  }
  if (is_path) throw InputError(std::format("{} is no program that can be run", file.string()));
  throw InputError(std::format("no program on the PATH is named {}{}", excerpt(name),
                               name.find(' ') == std::string::npos
                                   ? ""
                                   : "; no shell splits a command, so give a list of its words"));
}

SubprocessResult run_subprocess(const Subprocess& command, std::string_view input) {
  const std::filesystem::path program = find_program(command.arguments.at(0), command.folder);
  const std::vector<std::string> arguments(command.arguments.begin() + 1, command.arguments.end());
  const auto file = file_holding(input);
  try {
    MortalGroup group;
    Outputs outputs;
    process::child child(
        process::exe = program.string(), process::args = arguments, group.members,
        environment_without_job(), process::start_dir = command.folder.string(),
        process::std_in<file.get(), process::std_out> outputs.output,
        process::std_err > outputs.errors, process::limit_handles,
        process::extend::on_exec_setup = [](auto& /*executor*/) { restore_signals(); });
    return watch(child, group, outputs, command);
  } catch (const process::process_error& error) {
    return {.failure = "could not be started: " + error.code().message()};
  }
}

}  // namespace tactus::detail
