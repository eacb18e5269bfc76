#include "distributed/launch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "core/environment.h"
#include "core/ignored_signals.h"
#include "core/installation.h"
#include "distributed/engines.h"
#include "distributed/world.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

// Carries what a child writes on to the console. mpiexec ends the job if a write fails; here a
// console that has gone only loses the text.
class Relay {
 public:
  explicit Relay(int console) : console_(console) {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) {
      throw Error(std::format("cannot make a pipe: {}", std::strerror(errno)));
    }
    fcntl(ends_[0], F_SETFL, O_NONBLOCK);
  }

  void redirect_child() const { dup2(ends_[1], console_); }

  void pass_on() const {
    // Up to this size, a pipe takes a write whole.
    std::array<char, PIPE_BUF> buffer{};
    for (ssize_t count = 0; (count = read(ends_[0], buffer.data(), buffer.size())) > 0;) {
      std::ignore = write(console_, buffer.data(), count);
    }
  }

 private:
  int console_;
  std::array<int, 2> ends_{};
};

// The children of this process, which from now on does nothing but watch them.
class Supervisor {
 public:
  /// In place of a rank, for a child that is mpiexec.
  static constexpr int kLauncher = -1;
  /// The same for a child that is a whole command.
  static constexpr int kCommand = -2;
  Supervisor() {
    sigemptyset(&watched_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1}) {
      if (!was_ignored_at_start(signal)) sigaddset(&watched_, signal);
    }
    sigprocmask(SIG_BLOCK, &watched_, &blocked_before_);
  }

  /// True in the child. It has a process group of its own, so it gets each signal once, from here.
  bool fork_rank(int rank) {
    const pid_t child = fork();
    if (child < 0) throw Error(std::format("cannot start rank {}: {}", rank, std::strerror(errno)));
    if (child > 0) {
      ranks_[child] = rank;
      return false;
    }
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
    return true;
  }

  /// The status of the first to fail, or 0.
  int watch(std::span<const Relay> relays = {}) {
    while (!ranks_.empty()) {
      const timespec poll_period{.tv_sec = 0, .tv_nsec = 100'000'000};
      const int signal = sigtimedwait(&watched_, nullptr, &poll_period);
      if (signal > 0 && signal != SIGCHLD) forward(signal);
      int status = 0;
      for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) note_end(child, status);
      for (const Relay& relay : relays) relay.pass_on();
      if (deadline_ && std::chrono::steady_clock::now() > *deadline_) send(SIGKILL);
    }
    return status_;
  }

  /// For a process that goes on after watch(). It throws Interrupted if a signal asked it to end.
  void stop_watching() const {
    if (ending_signal_ != 0) throw Interrupted(ending_signal_);
    sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
  }

 private:
  void forward(int signal) {
    // A terminal that closes sends two, and the second is no request to exit at once.
    if (signal == SIGHUP && ending_signal_ != 0) return;
    if (signal != SIGUSR1) ending_signal_ = signal;
    send(signal);
  }

  void send(int signal) const {
    // mpiexec passes SIGTERM on, but dies of SIGHUP.
    for (const auto& [child, rank] : ranks_) {
      kill(child, rank == kLauncher && signal == SIGHUP ? SIGTERM : signal);
    }
  }

  // mpiexec mixes its ranks' statuses with the numbers of the signals that it has sent them.
  int status_of_job(int status) const {
    const int given = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (given == 1 || given == 2) return given;
    if (ending_signal_ != 0) return 128 + ending_signal_;
    return given > 128 ? given : 1;
  }

  void note_end(pid_t child, int status) {
    const auto ended = ranks_.extract(child);
    if (!ended || status == 0 || deadline_) return;
    if (ended.mapped() == kLauncher) {
      status_ = status_of_job(status);
      return;
    }
    const bool was_killed = WIFSIGNALED(status);
    if (ended.mapped() == kCommand) {
      status_ = was_killed ? -WTERMSIG(status) : WEXITSTATUS(status);
      return;
    }
    const bool was_asked = was_killed && sigismember(&watched_, WTERMSIG(status)) == 1;
    if (was_killed) {
      log::write(log::Level::Error,
                 std::format("rank {} was killed by signal {} ({})", ended.mapped(),
                             WTERMSIG(status), strsignal(WTERMSIG(status))));
    }
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
    if (was_asked) status_ = 128 + WTERMSIG(status);
    // One that was killed has told no one, so the others would wait for their whole timeout.
    deadline_ = std::chrono::steady_clock::now() +
                (was_killed ? std::chrono::seconds(0) : ProcessGroup::kGrace);
  }

  sigset_t watched_{};
  sigset_t blocked_before_{};
  std::map<pid_t, int> ranks_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  int ending_signal_ = 0;
  int status_ = 0;
};

[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> pointers;
  pointers.reserve(command.size() + 1);
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  throw Error(std::format("cannot run {}: {}", command[0], std::strerror(errno)));
}

int free_port() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof(address);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  const bool found =
      bind(listener, generic, length) == 0 && getsockname(listener, generic, &length) == 0;
  close(listener);
  if (!found) throw Error("cannot find a free port");
  return ntohs(address.sin_port);
}

// That of the MPI which Tactus was built with, or else the one on PATH.
std::string mpiexec() {
  std::error_code missing;
  // It looks for its helpers beside itself, so the link must be followed.
  const auto own = std::filesystem::canonical(installed_file("libexec/tactus/mpiexec"), missing);
  return missing ? "mpiexec" : own;
}

}  // namespace

int launch_locally(int count, std::vector<std::string> arguments, bool through_mpi) {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  arguments.insert(arguments.begin(), program);
  Supervisor supervisor;
  if (kBuiltWithMpi && through_mpi) {
    arguments.insert(arguments.begin(), {mpiexec(), "-n", std::to_string(count)});
    const std::array relays = {Relay(STDERR_FILENO), Relay(STDOUT_FILENO)};
    if (!supervisor.fork_rank(Supervisor::kLauncher)) return supervisor.watch(relays);
    for (const Relay& relay : relays) relay.redirect_child();
    // In a scheduler's job, MPICH's would otherwise spread the processes over all the job's hosts.
    setenv("HYDRA_RMK", "user", /*replace=*/0);
    setenv("HYDRA_LAUNCHER", "fork", /*replace=*/0);
    // It would read all of standard input, for a rank 0 that has no use for it.
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    become(arguments);
  }
  const auto set = [](const char* name, int value) {
    setenv(name, std::to_string(value).c_str(), 1);
  };
  setenv("MASTER_ADDR", "127.0.0.1", 1);
  set("MASTER_PORT", free_port());
  set("WORLD_SIZE", count);
  for (int rank = 0; rank < count; ++rank) {
    set("RANK", rank);
    set("LOCAL_RANK", rank);
    if (supervisor.fork_rank(rank)) become(arguments);
  }
  return supervisor.watch();
}

int run_in_child(std::vector<std::string> arguments) {
  // Read once, since the link changes when the program is rebuilt.
  static const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  arguments.insert(arguments.begin(), program);
  Supervisor supervisor;
  if (supervisor.fork_rank(Supervisor::kCommand)) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    try {
      become(arguments);
    } catch (const Error& error) {
      log::write(log::Level::Error, error.what());
      _exit(1);
    }
  }
  const int status = supervisor.watch();
  supervisor.stop_watching();
  return status;
}

void fork_supervisor() {
  const std::optional<int> rank = mpi_rank_in_environment();
  constexpr const char* kSupervised = "TACTUS_SUPERVISED_PROCESS";
  if (!rank || variable_or(kSupervised) == std::to_string(getpid())) return;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::ifstream command_line("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);
  command_line.close();
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  Supervisor supervisor;
  if (!supervisor.fork_rank(*rank)) _exit(supervisor.watch());
  // A library may start a thread when it is loaded, as Arrow does. In a bare fork, a lock that it
  // held in UCX's memory hooks stays taken, and MPI never starts.
  setenv(kSupervised, std::to_string(getpid()).c_str(), /*replace=*/1);
  if (!was_ignored_at_start(SIGUSR1)) std::signal(SIGUSR1, SIG_DFL);
  execv(program.c_str(), arguments.data());
  throw Error(std::format("cannot start rank {}: {}", *rank, std::strerror(errno)));
}

}  // namespace tactus::detail
