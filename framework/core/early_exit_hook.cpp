#include "core/early_exit_hook.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace tactus::detail {
namespace {

// A list with no lock, since a fork could leave one taken. It is never freed.
struct ExitHook {
  void (*call)();
  pid_t process;
  const ExitHook* earlier;
};

std::atomic<const ExitHook*> latest_exit_hook = nullptr;

// The main thread's own variables are destroyed before any static. This one belongs to the thread
// that loads the engine, so it cannot be in a library that any thread may load later.
struct ExitHookCaller {
  ExitHookCaller() = default;
  ExitHookCaller(const ExitHookCaller&) = delete;
  ExitHookCaller& operator=(const ExitHookCaller&) = delete;
  ~ExitHookCaller() {
    for (const ExitHook* hook = latest_exit_hook; hook != nullptr; hook = hook->earlier) {
      // Only a process's main thread has the id of that process.
      if (::syscall(SYS_gettid) == hook->process) hook->call();
    }
  }
};

[[maybe_unused]] const bool will_call_exit_hooks = []() noexcept {
  thread_local const ExitHookCaller caller;
  return true;
}();

}  // namespace

void call_before_statics_end(void (*hook)()) {
  auto* const added = new ExitHook{hook, ::getpid(), latest_exit_hook};
  while (!latest_exit_hook.compare_exchange_weak(added->earlier, added)) {
  }
}

}  // namespace tactus::detail
